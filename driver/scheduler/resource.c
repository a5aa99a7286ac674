// Handles: what they name, when they end, and whether their contents can be trusted.
#include <stdlib.h>
#include <string.h>

#include "base/arithmetic.h"
#include "driver/scheduler/state.h"

enum { TUPLE_MAX_LEAVES = 1 << 20 };

static const char *kind_name(unsigned kinds) {
  if (kinds & OBJECT_BUFFER) return "a buffer";
  if (kinds & OBJECT_TUPLE) return "a tuple";
  return kinds & OBJECT_PROGRAM ? "a compiled program" : "a loaded program";
}

static Resource *retain(Resource *resource) {
  resource->references++;
  return resource;
}

void resource_release(Backend *backend, Resource *resource) {
  if (!resource || --resource->references > 0) return;
  if (resource->object.value) {
    backend->vtable->release(backend, resource->kind, resource->object.value);
  }
  resource_release(backend, resource->program);
  status_free(resource->failure);
  free(resource->name);
  free(resource->fingerprint);
  free(resource);
}

// The resource, or NULL. Fails the ticket if there is none, or if it is unfit for `role`.
static Resource *look_up(Ticket *ticket, Role role, unsigned kinds, int64_t handle) {
  Resource *resource = map_get_id(&ticket->client->resources, handle);
  if (!resource) {
    ticket_inherit(ticket, client_cause(ticket->client, handle));
    ticket_fail(ticket, status_new(STATUS_NOT_FOUND,
                                   "handle %" PRId64 " is unknown or has been freed", handle));
    return NULL;
  }
  if (!(resource->kind & kinds)) {
    ticket_fail(ticket, status_new(STATUS_INVALID_ARGUMENT, "handle %" PRId64 " is %s, not %s",
                                   handle, kind_name(resource->kind), kind_name(kinds)));
    return NULL;
  }
  if (role == ROLE_WRITE) resource->writer = ticket->ids.first;
  if (role == ROLE_READ || (role != ROLE_FREE && !resource->created)) {
    ticket_inherit(ticket, status_retain(resource->failure));
  }
  return resource;
}

// Adds a reference to the list.
static void hold(Ticket *ticket, Objects *list, Resource *resource) {
  if (!resource) return;
  list->at = arena_grow(&ticket->task.arena, list->at, list->count, sizeof *list->at);
  list->at[list->count++] = &retain(resource)->object;
}

static void hold_leaves(Ticket *ticket, Objects *list, Role role, Resource *resource) {
  if (!resource || resource->kind != OBJECT_TUPLE) {
    hold(ticket, list, resource);
  } else if (list->count + resource->leaf_count > TUPLE_MAX_LEAVES) {
    ticket_fail(ticket, status_new(STATUS_INVALID_ARGUMENT, "its tuples hold more than %d buffers",
                                   TUPLE_MAX_LEAVES));
  } else {
    for (size_t i = 0; i < resource->leaf_count; i++) {
      hold(ticket, list, look_up(ticket, role, OBJECT_BUFFER, resource->leaves[i]));
    }
  }
}

// The task holds the resource, so the handle's reference is not its last.
static void end_handle(const Ticket *ticket, Resource *resource) {
  map_remove_id(&ticket->client->resources, resource->object.handle);
  resource->references--;
}

static void hold_if_loaded_there(void *context, void *value) {
  Ticket *ticket = context;
  Resource *resource = value;
  if (resource->kind == OBJECT_LOADED_PROGRAM &&
      resource->object.core == entry_core(ticket->task.entry)) {
    hold(ticket, &ticket->task.frees, resource);
  }
}

static void unload_all(Ticket *ticket) {
  map_each(&ticket->client->resources, hold_if_loaded_there, ticket);
  for (size_t i = 0; i < ticket->task.frees.count; i++) {
    end_handle(ticket, (Resource *)ticket->task.frees.at[i]);
  }
}

static void resolve_handle(Ticket *ticket, const References *field, int64_t handle) {
  Task *task = &ticket->task;
  Resource *resource = look_up(ticket, field->role, field->kinds, handle);
  if (!resource) return;
  switch (field->role) {
    case ROLE_PROGRAM:
      ticket->program = retain(resource);
      task->core = resource->object.core;
      task->program = &(resource->program ? resource->program : resource)->object;
      break;
    case ROLE_WRITE: hold_leaves(ticket, &task->writes, field->role, resource); break;
    case ROLE_FREE:
      hold(ticket, &task->frees, resource);
      end_handle(ticket, resource);
      break;
    default: hold_leaves(ticket, &task->reads, field->role, resource); break;
  }
}

static Status *check_core(const Ticket *ticket, int64_t core) {
  int count = ticket_scheduler(ticket)->backend->core_count;
  if (core >= 0 && core < count) return job_check_core(ticket->client, core);
  return status_new(STATUS_NOT_FOUND, "there is no core %" PRId64 "; the cores are 0 to %d", core,
                    count - 1);
}

static Status *check_on_core(Object *const *objects, size_t count, int core) {
  for (size_t i = 0; i < count; i++) {
    if (objects[i]->core == core) continue;
    return status_new(STATUS_INVALID_ARGUMENT, "buffer %" PRId64 " is on core %d, not on core %d",
                      objects[i]->handle, objects[i]->core, core);
  }
  return NULL;
}

static Status *check_launch(Ticket *ticket) {
  const LaunchRequest *launch = ticket->task.entry->launch;
  size_t cores = launch->n_core_id;
  if (cores == 0 || launch->n_input_handle % cores || launch->output_count % (int64_t)cores ||
      launch->output_count != ticket->ids.count - 1) {
    return status_new(STATUS_INVALID_ARGUMENT,
                      "%zu inputs and %" PRId64
                      " outputs (at most %d) do not divide among %zu cores",
                      launch->n_input_handle, launch->output_count, LAUNCH_MAX_OUTPUTS, cores);
  }
  size_t each = launch->n_input_handle / cores;
  uint8_t *used =
      ARENA_ARRAY(&ticket->task.arena, uint8_t, ticket_scheduler(ticket)->backend->core_count);
  for (size_t i = 0; i < cores; i++) {
    TRY(check_core(ticket, launch->core_id[i]));
    if (used[launch->core_id[i]]++) {
      return status_new(STATUS_INVALID_ARGUMENT, "it lists core %d twice", launch->core_id[i]);
    }
    if (each) TRY(check_on_core(ticket->task.reads.at + i * each, each, launch->core_id[i]));
  }
  return NULL;
}

static Status *check_placement(Ticket *ticket) {
  const Task *task = &ticket->task;
  int core = entry_core(task->entry);
  switch (task->kind) {
    case ENTRY_LAUNCH: return check_launch(ticket);
    case ENTRY_EXECUTE:
      TRY(check_on_core(task->reads.at, task->reads.count, ticket->program->object.core));
      return check_on_core(task->writes.at, task->writes.count, ticket->program->object.core);
    case ENTRY_ALLOC:
    case ENTRY_ALLOC_TUPLE:
    case ENTRY_LOAD:
    case ENTRY_MEMORY_STATS:
    case ENTRY_VIEW:
    case ENTRY_UNLOAD_ALL:
    case ENTRY_COMPACT:
      TRY(check_core(ticket, core));
      return check_on_core(task->reads.at, task->reads.count, core);
    default: return NULL;
  }
}

static void create(Ticket *ticket, int64_t handle, int core) {
  Task *task = &ticket->task;
  size_t leaf_count = task->kind == ENTRY_ALLOC_TUPLE ? task->reads.count : 0;
  Resource *resource = malloc(sizeof *resource + leaf_count * sizeof(int64_t));
  if (!resource || !map_put_id(&ticket->client->resources, handle, resource)) {
    free(resource);
    arena_escape(&task->arena);
  }
  *resource = (Resource){
      .object = {.handle = handle, .core = core},
      .kind = entry_table[task->kind].creates,
      .references = 1,
      .failure = status_out_of_memory(),  // Unless the task gets as far as holding it.
      .leaf_count = leaf_count,
  };
  for (size_t i = 0; i < leaf_count; i++) {
    resource->leaves[i] = task->reads.at[i]->handle;
  }
  if (task->kind == ENTRY_COMPILE) {
    resource->replica_count = max_i64(task->entry->compile->num_replicas, 1);
  }
  if (task->kind == ENTRY_LOAD && ticket->program) resource->program = retain(ticket->program);
  hold(ticket, &task->creates, resource);
}

// Handles are created even by an entry that fails, so that they can be freed like any other.
// They take no HBM then, so they need a limit of their own.
static Status *create_all(Ticket *ticket) {
  const RequestEntry *entry = ticket->task.entry;
  IdRange handles = entry_created_handles(entry);
  size_t most = ticket_scheduler(ticket)->most_handles;
  if (map_count(&ticket->client->resources) + handles.count > most) {
    return status_new(
        STATUS_RESOURCE_EXHAUSTED,
        "a client may have at most %zu handles; free some, those of failed entries too", most);
  }
  bool spread = ticket->task.kind == ENTRY_LAUNCH && !ticket->task.status;
  for (int64_t i = 0; i < handles.count; i++) {
    int core = entry_core(entry);
    if (spread) core = entry->launch->core_id[i * entry->launch->n_core_id / handles.count];
    create(ticket, handles.first + i, core);
  }
  return NULL;
}

// The processes of a job are held to the same programs by the fingerprints in their descriptions.
static void ask_for_description(Task *task) {
  RequestEntry *entry = arena_copy(&task->arena, task->entry, 1, sizeof *entry);
  entry->compile = arena_copy(&task->arena, entry->compile, 1, sizeof *entry->compile);
  entry->compile->has_describe = entry->compile->describe = true;
  task->entry = entry;
}

static Status *resolve(void *argument) {
  Ticket *ticket = argument;
  if (ticket->task.kind == ENTRY_COMPILE && ticket->client->seat)
    ask_for_description(&ticket->task);
  for (size_t i = 0; i < ticket->field_count; i++) {
    const References *field = &ticket->fields[i];
    for (size_t j = 0; field->kinds && j < field->count; j++) {
      resolve_handle(ticket, field, field->ids[j]);
    }
  }
  if (!ticket->task.status) ticket_fail(ticket, check_placement(ticket));
  if (ticket->task.kind == ENTRY_UNLOAD_ALL) unload_all(ticket);
  return create_all(ticket);
}

void resources_resolve(Ticket *ticket) {
  ticket_fail(ticket, arena_guard(&ticket->task.arena, resolve, ticket));
}

static void settle(Resource *resource, Status *cause) {
  status_free(resource->failure);
  resource->failure = status_retain(cause);
}

// A program whose fingerprint cannot be kept must not be launched unchecked.
static void keep_description(const Task *task) {
  Resource *program = (Resource *)task->creates.at[0];
  const ExecutableInfo *info = task->response.compile->executable;
  if (!info || program->fingerprint) return;
  program->fingerprint = strdup(info->fingerprint);
  program->name = program->fingerprint ? strdup(info->name) : NULL;
  if (program->fingerprint) return;
  program->created = false;
  settle(program, status_out_of_memory());
}

void resources_settle(const Ticket *ticket, Status *cause) {
  const Task *task = &ticket->task;
  for (size_t i = 0; i < task->creates.count; i++) {
    Resource *resource = (Resource *)task->creates.at[i];
    if (cause || !resource->created) settle(resource, cause);
    resource->created = !cause;
  }
  for (size_t i = 0; i < task->writes.count; i++) {
    Resource *resource = (Resource *)task->writes.at[i];
    if (resource->created && resource->writer == ticket->ids.first) settle(resource, cause);
  }
  bool described = task->response.response_case == STREAM_RESPONSE__ENTRY__RESPONSE_COMPILE;
  if (described && !cause && ticket->client->seat) keep_description(task);
}

void resources_release(Ticket *ticket) {
  Backend *backend = ticket_scheduler(ticket)->backend;
  const Task *task = &ticket->task;
  const Objects lists[] = {task->reads, task->writes, task->frees, task->creates};
  for (size_t i = 0; i < COUNT_OF(lists); i++) {
    for (size_t j = 0; j < lists[i].count; j++) {
      resource_release(backend, (Resource *)lists[i].at[j]);
    }
  }
  resource_release(backend, ticket->program);
}
