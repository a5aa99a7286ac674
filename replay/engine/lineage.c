// Binds each live handle to what is known of its contents.
#include "replay/engine/lineage.h"

#include <stdlib.h>
#include <string.h>

#include "replay/engine/flight.h"

// Tuples may share their children, so following them needs a bound on breadth as well as depth.
enum { MAX_TUPLE_DEPTH = 64, MAX_TUPLE_NODES = 1 << 20 };

typedef struct Binding {
  Subject subject;
  bool declared;  // The shape came with the buffer, so writing to it does not change that.
  bool is_tuple;
  size_t child_count;
  int64_t children[];
} Binding;

static Subject retain(Subject subject) {
  if (subject.shapes) subject.shapes->references++;
  return subject;
}

static void release_shapes(void *value) {
  Shapes *shapes = value;
  if (!shapes || --shapes->references > 0) return;
  arena_release(&shapes->arena);
  free(shapes);
}

static void release_binding(void *value) {
  release_shapes(((Binding *)value)->subject.shapes);
  free(value);
}

void lineage_init(Lineage *lineage) {
  *lineage = (Lineage){{.release = release_binding}};
}

void lineage_destroy(Lineage *lineage) {
  handles_clear(&lineage->handles);
}

void lineage_follow_call(Lineage *lineage, const CallRow *call) {
  handles_follow_call(&lineage->handles, call);
}

// Gives the flight a subject with new shapes.
static Status *create_subject(Flight *flight, const Xla__ShapeProto *recorded) {
  Shapes *shapes = calloc(1, sizeof *shapes);
  if (!shapes) return status_out_of_memory();
  shapes->references = 1;
  if (!arena_try_defer(&flight->arena, release_shapes, shapes)) return status_out_of_memory();
  flight->subject = (Subject){shapes};
  return leaves_append(&shapes->arena, recorded, &shapes->recorded);
}

static Status *bind(Lineage *lineage, int64_t handle, Subject subject, bool declared) {
  Binding *binding = malloc(sizeof *binding);
  if (binding) *binding = (Binding){retain(subject), declared};
  return handles_put(&lineage->handles, handle, binding);
}

static Status *bind_tuple(Lineage *lineage, int64_t handle, References children) {
  size_t size = children.count * sizeof *children.ids;
  Binding *binding = malloc(sizeof *binding + size);
  if (binding) *binding = (Binding){.is_tuple = true, .child_count = children.count};
  if (binding && size) memcpy(binding->children, children.ids, size);
  return handles_put(&lineage->handles, handle, binding);
}

// The entry's ids of one role; none if it has no such field.
static References find_role(const RequestEntry *request, Role role) {
  References fields[ENTRY_MAX_REFERENCES];
  size_t count = entry_references(request, fields);
  for (size_t i = 0; i < count; i++) {
    if (fields[i].role == role) return fields[i];
  }
  return (References){0};
}

static Subject first_subject(const Lineage *lineage, References handles) {
  const Binding *binding = handles.count ? handles_get(&lineage->handles, handles.ids[0]) : NULL;
  return binding ? binding->subject : (Subject){0};
}

// A visit to the buffers below some handles. The binding of an unknown handle is NULL.
typedef struct Walk {
  const Lineage *lineage;
  void (*visit)(Binding *binding, Subject *source);
  Subject *source;
  int visited;
} Walk;

static void walk_handles(Walk *walk, const int64_t *handles, size_t count, int depth) {
  for (size_t i = 0; i < count && walk->visited++ < MAX_TUPLE_NODES; i++) {
    Binding *binding = handles_get(&walk->lineage->handles, handles[i]);
    if (!binding || !binding->is_tuple) {
      walk->visit(binding, walk->source);
    } else if (depth < MAX_TUPLE_DEPTH) {
      walk_handles(walk, binding->children, binding->child_count, depth + 1);
    }
  }
}

static void read_into(Binding *binding, Subject *source) {
  source->made_up |= binding && binding->subject.made_up;
}

// Gives the buffer the next array of `source`.
static void overwrite(Binding *binding, Subject *source) {
  if (binding && binding->declared) {
    binding->subject.made_up = source->made_up;
  } else if (binding) {
    Shapes *previous = binding->subject.shapes;
    binding->subject = retain(*source);
    release_shapes(previous);
  }
  source->index++;
}

static Status *follow_allocation(Lineage *lineage, Flight *flight) {
  const RequestEntry *request = flight->request;
  bool declared = request->alloc->size_case == ALLOCATE_REQUEST__SIZE_SHAPE;
  if (declared) TRY(create_subject(flight, request->alloc->shape));
  flight->subject.as_recorded = true;
  return bind(lineage, request->operation_id, flight->subject, declared);
}

static Status *follow_compile(Lineage *lineage, Flight *flight) {
  const ResponseEntry *response = flight->response;
  bool described = response && response->response_case == STREAM_RESPONSE__ENTRY__RESPONSE_COMPILE;
  TRY(create_subject(flight,
                     described ? response->compile->metadata->program_shape->result : NULL));
  return bind(lineage, flight->id, flight->subject, true);
}

// A launch creates the same arrays on each of its cores, and the replay converts them.
static Status *bind_created(Lineage *lineage, const RequestEntry *request, Subject source) {
  size_t period = source.shapes ? source.shapes->recorded.count : 0;
  source.as_recorded = entry_kind(request) == ENTRY_LAUNCH;
  IdRange created = entry_created_handles(request);
  for (int64_t i = 0; i < created.count; i++) {
    source.index = period ? i % period : 0;
    TRY(bind(lineage, created.first + i, source, true));
  }
  return NULL;
}

// Shapes flow from an entry's program, or else from what it reads, to what it writes or creates.
static Status *follow_flow(Lineage *lineage, Flight *flight, bool unknowable) {
  const RequestEntry *request = flight->request;
  References program = find_role(request, ROLE_PROGRAM);
  References reads = find_role(request, ROLE_READ);
  References writes = find_role(request, ROLE_WRITE);
  Subject source = retain(first_subject(lineage, program.count ? program : reads));
  if (!arena_try_defer(&flight->arena, release_shapes, source.shapes)) {
    return status_out_of_memory();
  }
  source.made_up = flight->made_up || unknowable;
  walk_handles(&(Walk){lineage, read_into, &source}, reads.ids, reads.count, 0);
  flight->subject = source;
  walk_handles(&(Walk){lineage, overwrite, &source}, writes.ids, writes.count, 0);
  return bind_created(lineage, request, flight->subject);
}

static Status *follow_effect(Lineage *lineage, Flight *flight, bool unknowable) {
  EntryKind kind = entry_kind(flight->request);
  if (kind == ENTRY_ALLOC) return follow_allocation(lineage, flight);
  if (kind == ENTRY_COMPILE) return follow_compile(lineage, flight);
  if (entry_table[kind].creates == OBJECT_TUPLE) {
    return bind_tuple(lineage, flight->id, find_role(flight->request, ROLE_CHILD));
  }
  return follow_flow(lineage, flight, unknowable);
}

Status *lineage_follow(Lineage *lineage, Flight *flight, bool unknowable) {
  if (flight_takes_effect(flight)) TRY(follow_effect(lineage, flight, unknowable));
  handles_follow_frees(&lineage->handles, flight->request);
  return NULL;
}
