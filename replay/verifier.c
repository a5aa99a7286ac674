// Follows shapes through a trace, and compares responses with the recorded ones.
#include "replay/verifier.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

// Tuples may share their children, so following them needs a bound on breadth as well as depth.
enum { MAX_TUPLE_DEPTH = 64, MAX_TUPLE_NODES = 1 << 20 };

typedef struct Leaves {
  const Xla__ShapeProto **at;
  size_t count;
} Leaves;

// The arrays of one allocation or of one program's result, on both sides.
typedef struct Shapes {
  int references;
  Arena arena;
  Leaves recorded;
  Leaves replayed;
} Shapes;

// What is known of a handle.
typedef struct Binding {
  Subject subject;  // Its shapes are NULL while nothing is known.
  bool declared;    // The shape came with the buffer, so writing to it changes nothing.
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

void verifier_init(Verifier *verifier, Trace *trace, const Tolerances *tolerances) {
  *verifier = (Verifier){trace, tolerances, .handles = {.release = release_binding}};
}

void verifier_destroy(Verifier *verifier) {
  handles_clear(&verifier->handles);
}

void verifier_follow_call(Verifier *verifier, const CallRow *call) {
  handles_follow_call(&verifier->handles, call);
}

// Stores the arrays of `shape` from `next` on, unless that is NULL. Returns their number.
static size_t list_leaves(const Xla__ShapeProto *shape, const Xla__ShapeProto **next) {
  if (shape->element_type != TYPE_TUPLE) {
    if (next) *next = shape;
    return 1;
  }
  size_t count = 0;
  for (size_t i = 0; i < shape->n_tuple_shapes; i++) {
    count += list_leaves(shape->tuple_shapes[i], next ? next + count : NULL);
  }
  return count;
}

static Status *copy_leaves(Arena *arena, const Xla__ShapeProto *shape, Leaves *leaves) {
  if (!shape) return NULL;
  Bytes encoded = NO_BYTES;
  Xla__ShapeProto *copy = NULL;
  TRY(message_pack(arena, shape, &encoded));
  TRY(message_unpack(arena, &xla__shape_proto__descriptor, encoded, &copy));
  leaves->at = arena_try_alloc(arena, list_leaves(copy, NULL), sizeof *leaves->at);
  if (!leaves->at) return status_out_of_memory();
  leaves->count = list_leaves(copy, leaves->at);
  return NULL;
}

static const Xla__ShapeProto *result_shape(const ResponseEntry *response) {
  bool compiled = response->response_case == STREAM_RESPONSE__ENTRY__RESPONSE_COMPILE;
  return compiled ? response->compile->metadata->program_shape->result : NULL;
}

// Makes shapes that live at least as long as `arena`.
static Status *create_subject(Arena *arena, const Xla__ShapeProto *recorded, Subject *subject) {
  Shapes *shapes = calloc(1, sizeof *shapes);
  if (!shapes) return status_out_of_memory();
  shapes->references = 1;
  if (!arena_try_defer(arena, release_shapes, shapes)) return status_out_of_memory();
  *subject = (Subject){shapes};
  return copy_leaves(&shapes->arena, recorded, &shapes->recorded);
}

static Status *bind(Verifier *verifier, int64_t handle, Subject subject, bool declared) {
  Binding *binding = malloc(sizeof *binding);
  if (binding) *binding = (Binding){retain(subject), declared};
  return handles_put(&verifier->handles, handle, binding);
}

static Status *bind_tuple(Verifier *verifier, int64_t handle, References children) {
  size_t size = children.count * sizeof *children.ids;
  Binding *binding = malloc(sizeof *binding + size);
  if (binding) *binding = (Binding){.is_tuple = true, .child_count = children.count};
  if (binding && size) memcpy(binding->children, children.ids, size);
  return handles_put(&verifier->handles, handle, binding);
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

static Subject first_subject(const Verifier *verifier, References handles) {
  const Binding *binding = handles.count ? handles_get(&verifier->handles, handles.ids[0]) : NULL;
  return binding ? binding->subject : (Subject){0};
}

// Gives the buffers below `handle` the arrays of `source`, one after another.
static void overwrite(Verifier *verifier, int64_t handle, Subject *source, int depth, int *budget) {
  Binding *binding = handles_get(&verifier->handles, handle);
  --*budget;
  if (binding && binding->is_tuple) {
    for (size_t i = 0; i < binding->child_count && depth<MAX_TUPLE_DEPTH && * budget> 0; i++) {
      overwrite(verifier, binding->children[i], source, depth + 1, budget);
    }
    return;
  }
  if (binding && !binding->declared) {
    Shapes *previous = binding->subject.shapes;
    binding->subject = retain(*source);
    release_shapes(previous);
  }
  source->index++;
}

static Status *follow_allocation(Verifier *verifier, const RequestEntry *request, Arena *arena) {
  Subject subject = {0};
  if (request->alloc->size_case == ALLOCATE_REQUEST__SIZE_SHAPE) {
    TRY(create_subject(arena, request->alloc->shape, &subject));
    subject.shapes->replayed = subject.shapes->recorded;
  }
  return bind(verifier, request->operation_id, subject, subject.shapes);
}

static Status *follow_compile(Verifier *verifier, const EntryRow *row, Arena *arena,
                              Subject *subject) {
  ResponseEntry *response = NULL;
  if (row->response.data) TRY(row_response(row, NULL, arena, &response));
  TRY(create_subject(arena, response ? result_shape(response) : NULL, subject));
  return bind(verifier, row->id, *subject, true);
}

// Data flows from an entry's program, or else from what it reads, to what it writes or creates.
static Status *follow_flow(Verifier *verifier, const RequestEntry *request, Subject *source) {
  References program = find_role(request, ROLE_PROGRAM);
  *source = first_subject(verifier, program.count ? program : find_role(request, ROLE_READ));
  References writes = find_role(request, ROLE_WRITE);
  Subject next = *source;
  int budget = MAX_TUPLE_NODES;
  for (size_t i = 0; i < writes.count; i++) {
    overwrite(verifier, writes.ids[i], &next, 0, &budget);
  }
  // A launch creates the same arrays on each of its cores.
  size_t period = source->shapes ? source->shapes->recorded.count : 0;
  IdRange created = entry_created_handles(request);
  for (int64_t i = 0; i < created.count; i++) {
    TRY(bind(verifier, created.first + i, (Subject){source->shapes, period ? i % period : 0},
             true));
  }
  return NULL;
}

static Status *follow_success(Verifier *verifier, const EntryRow *row, const RequestEntry *request,
                              Arena *arena, Subject *subject) {
  EntryKind kind = entry_kind(request);
  if (kind == ENTRY_ALLOC) return follow_allocation(verifier, request, arena);
  if (kind == ENTRY_COMPILE) return follow_compile(verifier, row, arena, subject);
  if (entry_table[kind].creates == OBJECT_TUPLE) {
    return bind_tuple(verifier, row->id, find_role(request, ROLE_CHILD));
  }
  Status *status = follow_flow(verifier, request, subject);
  if (!arena_try_defer(arena, release_shapes, retain(*subject).shapes)) {
    return status_first(status, status_out_of_memory());
  }
  return status;
}

Status *verifier_follow(Verifier *verifier, const EntryRow *row, const RequestEntry *request,
                        Arena *arena, Subject *subject) {
  *subject = (Subject){0};
  if (row->status == STATUS_OK || row->status == NO_VALUE) {
    TRY(follow_success(verifier, row, request, arena, subject));
  }
  handles_follow_frees(&verifier->handles, request);
  return NULL;
}

static const HostExchangeResponse *host_transfer(const ResponseEntry *response) {
  bool present = response->response_case == STREAM_RESPONSE__ENTRY__RESPONSE_HOST_EXCHANGE;
  return present ? response->host_exchange : NULL;
}

static Status *compare_host_transfers(const HostExchangeResponse *was,
                                      const HostExchangeResponse *is) {
  if (!was != !is) {
    return status_new(STATUS_FAILED_PRECONDITION, "the launch now makes %s host transfers",
                      is ? "more" : "fewer");
  }
  if (!was || (was->channel_id == is->channel_id && was->core_index == is->core_index &&
               !was->to_host == !is->to_host)) {
    return NULL;
  }
  return status_new(STATUS_FAILED_PRECONDITION,
                    "the transfer was %s the host on channel %" PRId64
                    " of core %d, and is now %s it on channel %" PRId64 " of core %d",
                    was->to_host ? "to" : "from", was->channel_id, was->core_index,
                    is->to_host ? "to" : "from", is->channel_id, is->core_index);
}

static ArrayView view(const ResponseEntry *response, const Leaves *leaves, size_t index) {
  ArrayView array = {.data = bytes_from_field(*response_payload(response))};
  if (host_transfer(response)) array.shape = host_transfer(response)->shape;
  if (leaves && index < leaves->count) array.shape = leaves->at[index];
  return array;
}

static Status *compare(Verifier *verifier, Subject subject, const ResponseEntry *recorded,
                       const ResponseEntry *replayed, Status **difference) {
  *difference = compare_host_transfers(host_transfer(recorded), host_transfer(replayed));
  if (*difference || !response_payload(recorded)) return NULL;
  verifier->compared++;
  if (!response_payload(replayed)) {
    *difference = status_new(STATUS_FAILED_PRECONDITION, "it now succeeds without any data");
    return NULL;
  }
  const Shapes *shapes = subject.shapes;
  ArrayView was = view(recorded, shapes ? &shapes->recorded : NULL, subject.index);
  ArrayView is = view(replayed, shapes ? &shapes->replayed : NULL, subject.index);
  verifier->untyped += !array_is_typed(was) || !array_is_typed(is);
  return array_compare(was, is, verifier->tolerances, difference);
}

Status *verifier_check(Verifier *verifier, EntryKind kind, int64_t seq, Subject subject,
                       const ResponseEntry *replayed, Status **difference) {
  *difference = NULL;
  if (kind == ENTRY_COMPILE) {
    return copy_leaves(&subject.shapes->arena, result_shape(replayed), &subject.shapes->replayed);
  }
  if (entry_table[kind].lane != LANE_DOWNLOAD && kind != ENTRY_HOST_EXCHANGE) return NULL;
  EntryRow row;
  TRY(trace_row(verifier->trace, TABLE_ENTRIES, seq, &row));
  Arena arena = {0};
  ResponseEntry *recorded = NULL;
  Status *status = row_response(&row, verifier->trace, &arena, &recorded);
  if (!status) status = compare(verifier, subject, recorded, replayed, difference);
  arena_release(&arena);
  return status;
}
