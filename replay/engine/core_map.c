// Pairs the cores of the trace's first description of its slice with those of the back end's.
#include "replay/engine/core_map.h"

#include <inttypes.h>

#include "recorder/handles.h"

typedef struct Filling {
  CoreMap *map;
  Trace *trace;
  Driver *driver;
  QuerySystemInfoResponse *recorded;
} Filling;

typedef struct Cores {
  TpuCoreInfo **at;
  size_t count;
} Cores;

static Status *find_slice(void *context, const CallRow *row) {
  Filling *filling = context;
  if (!call_succeeded(row, METHOD_QUERY_SYSTEM_INFO)) return NULL;
  TRY(message_unpack(&filling->map->arena, &query_system_info_response__descriptor, row->response,
                     &filling->recorded));
  return status_new(STATUS_CANCELLED, "the slice is found");
}

static int32_t device_id(const TpuCoreInfo *core) {
  return core->has_device_id ? core->device_id : core->id;
}

// The next three run below the guard of the map's arena.

static Cores *cores_by_process(Arena *arena, const SystemInfo *slice, int count) {
  Cores *cores = ARENA_ARRAY(arena, Cores, count);
  for (size_t i = 0; i < slice->n_tpu_chip; i++) {
    const TpuChipInfo *chip = slice->tpu_chip[i];
    for (size_t j = 0; chip->host_id >= 0 && chip->host_id < count && j < chip->n_core; j++) {
      ARENA_APPEND(arena, cores[chip->host_id].at, cores[chip->host_id].count, chip->core[j]);
    }
  }
  return cores;
}

static Status *pair(CoreMap *map, const SystemInfo *recorded, const SystemInfo *slice) {
  if (recorded->n_local_core > slice->n_local_core) {
    return status_new(STATUS_FAILED_PRECONDITION,
                      "it was recorded with %zu cores for each process, and the back end has %zu; "
                      "name a slice of %zu cores with --on",
                      recorded->n_local_core, slice->n_local_core,
                      recorded->n_local_core * slice->host_count);
  }
  for (size_t i = 0; i < recorded->n_local_core; i++) {
    int64_t id = recorded->local_core[i]->id;
    map_put_guarded(&map->arena, &map->cores, &id, sizeof id, slice->local_core[i]);
  }
  const Cores *before = cores_by_process(&map->arena, recorded, slice->host_count);
  const Cores *after = cores_by_process(&map->arena, slice, slice->host_count);
  for (int process = 0; process < slice->host_count; process++) {
    for (size_t i = 0; i < before[process].count && i < after[process].count; i++) {
      int64_t id = device_id(before[process].at[i]);
      map_put_guarded(&map->arena, &map->devices, &id, sizeof id, after[process].at[i]);
    }
  }
  return NULL;
}

static Status *fill(void *argument) {
  Filling *filling = argument;
  const TraceInfo *info = trace_info(filling->trace);
  SystemInfo *slice = NULL;
  TRY(driver_system_info(filling->driver, &filling->map->arena, &slice));
  if (slice->host_id != info->process_index || slice->host_count != info->process_count) {
    return status_new(
        STATUS_FAILED_PRECONDITION,
        "it is process %" PRId64 " of %" PRId64
        ", but the back end makes this rank process %d of %d; start rank I on host I, "
        "with a plugin that can span processes",
        info->process_index, info->process_count, slice->host_id, slice->host_count);
  }
  Status *status =
      trace_scan(filling->trace, &(TraceVisitor){.on_call = find_slice, .context = filling});
  if (!filling->recorded) return status;
  status_free(status);
  return pair(filling->map, filling->recorded->system_info, slice);
}

Status *core_map_fill(CoreMap *map, Trace *trace, Driver *driver) {
  return arena_guard(&map->arena, fill, &(Filling){map, trace, driver});
}

void core_map_destroy(CoreMap *map) {
  map_clear(&map->cores, NULL);
  map_clear(&map->devices, NULL);
  arena_release(&map->arena);
}

static void map_core(const CoreMap *map, int32_t *id) {
  const TpuCoreInfo *core = map_get_id(&map->cores, *id);
  if (core) *id = core->id;
}

void core_map_entry(const CoreMap *map, RequestEntry *entry) {
  if (!map_count(&map->cores)) return;
  switch (entry_kind(entry)) {
    case ENTRY_ALLOC: map_core(map, &entry->alloc->core_id); break;
    case ENTRY_ALLOC_TUPLE: map_core(map, &entry->alloc_tuple->core_id); break;
    case ENTRY_LOAD: map_core(map, &entry->load->core_id); break;
    case ENTRY_MEMORY_STATS: map_core(map, &entry->memory_stats->core_id); break;
    case ENTRY_VIEW: map_core(map, &entry->view->core_id); break;
    case ENTRY_UNLOAD_ALL: map_core(map, &entry->unload_all->core_id); break;
    case ENTRY_COMPACT: map_core(map, &entry->compact->core_id); break;
    case ENTRY_LAUNCH:
      for (size_t i = 0; i < entry->launch->n_core_id; i++) {
        map_core(map, &entry->launch->core_id[i]);
      }
      break;
    default: break;
  }
}

void core_map_assignment(const CoreMap *map, Xla__DeviceAssignmentProto *assignment) {
  for (size_t i = 0; i < assignment->n_computation_devices; i++) {
    const Xla__DeviceAssignmentProto__ComputationDevice *partition =
        assignment->computation_devices[i];
    for (size_t j = 0; j < partition->n_replica_device_ids; j++) {
      const TpuCoreInfo *core = map_get_id(&map->devices, partition->replica_device_ids[j]);
      if (core) partition->replica_device_ids[j] = device_id(core);
    }
  }
}
