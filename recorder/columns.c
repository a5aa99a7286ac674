// Resolves cores, programs, sizes and waits.
#include "recorder/columns.h"

#include <stdlib.h>

#include "driver/shape.h"
#include "recorder/slots.h"

// What a handle passes on to the entries that use it. Any field may be NO_VALUE.
typedef struct Object {
  int64_t core;
  int64_t program;
  int64_t bytes;
} Object;

void columns_init(Columns *columns) {
  *columns = (Columns){.objects = {.release = free}};
}

void columns_destroy(Columns *columns) {
  handles_clear(&columns->objects);
  map_clear(&columns->last_waits, free);
}

int64_t columns_allocated_bytes(const AllocateRequest *alloc) {
  if (alloc->size_case == ALLOCATE_REQUEST__SIZE_NUM_BYTES) return alloc->num_bytes;
  Shape shape;
  Status *status = shape_from_proto(alloc->shape, &shape);
  int64_t bytes = status ? NO_VALUE : (int64_t)shape_bytes(shape);
  status_free(status);
  return bytes;
}

// Fills in what is still unknown from the first handle of each field.
static void inherit(const Columns *columns, const RequestEntry *request, EntryRow *row) {
  bool copies = entry_table[entry_kind(request)].lane == LANE_COPY;
  References fields[ENTRY_MAX_REFERENCES];
  size_t field_count = entry_references(request, fields);
  for (const References *field = fields; field < fields + field_count; field++) {
    if (!field->kinds || field->count == 0) continue;
    const Object *object = handles_get(&columns->objects, field->ids[0]);
    if (!object) continue;
    if (row->core == NO_VALUE) row->core = object->core;
    if (row->program == NO_VALUE) row->program = object->program;
    if (row->bytes == NO_VALUE && copies) row->bytes = object->bytes;
  }
}

static Status *add_objects(Columns *columns, const RequestEntry *request, const EntryRow *row) {
  EntryKind kind = entry_kind(request);
  bool is_program = entry_table[kind].creates & (OBJECT_PROGRAM | OBJECT_LOADED_PROGRAM);
  IdRange created = entry_created_handles(request);
  for (int64_t i = 0; i < created.count; i++) {
    Object *object = malloc(sizeof *object);
    if (!object) return status_out_of_memory();
    *object = (Object){row->core, is_program ? row->program : NO_VALUE, row->bytes};
    if (kind == ENTRY_LAUNCH && request->launch->n_core_id) {
      object->core = request->launch->core_id[i * request->launch->n_core_id / created.count];
    }
    TRY(handles_put(&columns->objects, created.first + i, object));
  }
  return NULL;
}

static int64_t waited_for(const Columns *columns, const RequestEntry *request) {
  if (request->has_waited_for_id) return request->waited_for_id ? request->waited_for_id : NO_VALUE;
  const int64_t *last = map_get_id(&columns->last_waits, id_client(request->operation_id));
  return last ? *last : NO_VALUE;
}

Status *columns_from_request(Columns *columns, const RequestEntry *request, EntryRow *row) {
  EntryKind kind = entry_kind(request);
  int core = entry_core(request);
  row->kind = entry_table[kind].name;
  row->core = core < 0 ? NO_VALUE : core;
  row->program = entry_table[kind].creates == OBJECT_PROGRAM ? row->seq : NO_VALUE;
  row->waited_for = waited_for(columns, request);
  if (kind == ENTRY_ALLOC) row->bytes = columns_allocated_bytes(request->alloc);
  inherit(columns, request, row);
  handles_follow_frees(&columns->objects, request);
  return add_objects(columns, request, row);
}

// A client that does not say what it waited for is the legacy one, which blocks on these.
static bool blocks_the_client(EntryKind kind) {
  const EntryInfo *info = &entry_table[kind];
  return info->creates == OBJECT_PROGRAM || info->lane == LANE_COMPUTE ||
         info->lane == LANE_DOWNLOAD;
}

Status *columns_note_response(Columns *columns, EntryKind kind, int64_t id) {
  if (!blocks_the_client(kind)) return NULL;
  int64_t *last = map_slot(&columns->last_waits, id_client(id), sizeof *last);
  if (!last) return status_out_of_memory();
  *last = id;
  return NULL;
}

static Status *find_client(Arena *arena, CallRow *row) {
  if (call_succeeded(row, METHOD_OPEN)) {
    OpenResponse *opened = NULL;
    TRY(message_unpack(arena, &open_response__descriptor, row->response, &opened));
    row->client = opened->client_id;
  } else if (call_succeeded(row, METHOD_CLOSE)) {
    CloseRequest *closed = NULL;
    TRY(message_unpack(arena, &close_request__descriptor, row->request, &closed));
    row->client = closed->client_id;
  }
  return NULL;
}

Status *columns_from_call(Columns *columns, CallRow *row) {
  Arena arena = {0};
  row->client = NO_VALUE;
  Status *status = find_client(&arena, row);
  arena_release(&arena);
  handles_follow_call(&columns->objects, row);
  free(map_remove_id(&columns->last_waits, row->client));
  if (call_succeeded(row, METHOD_RESET)) map_clear(&columns->last_waits, free);
  return status;
}
