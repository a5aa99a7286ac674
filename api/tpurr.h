// tpurr's C API: drives a TPU, real or simulated, and can record what it does.
//
// Errors. A function that can fail returns NULL for success, or an error for the caller to free.
// It then has done nothing, and has left its results alone.
//
// Operations. A function that ends with `wait_for, wait_count, ..., event` submits an operation to
// a core and may return before it has run. The operation starts after the core's earlier ones, and
// after the `wait_count` events in `wait_for`, which are the way to order work on different cores.
// A handle may be used at once. The outcome comes through `*event`, which the caller frees; pass
// NULL to do without it. A failure passes on to the operations that wait for the failed one, or use
// what it should have made or written.
//
// Threads. Any thread may call any function, except that nothing else may use an object while it is
// being closed or freed.
//
// Later versions only add to this file.
#ifndef TPURR_H
#define TPURR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

typedef struct tpurr_driver tpurr_driver;
typedef struct tpurr_error tpurr_error;
typedef struct tpurr_event tpurr_event;
typedef struct tpurr_shape tpurr_shape;
typedef struct tpurr_system_info tpurr_system_info;

// Handles name objects on a device, and are copied freely. One that is zeroed, freed, another
// driver's or from before a reset gives an error.
typedef struct tpurr_handle {
  int64_t opaque[4];
} tpurr_handle;

typedef struct tpurr_buffer {
  tpurr_handle handle;
} tpurr_buffer;

typedef struct tpurr_program {
  tpurr_handle handle;
} tpurr_program;

typedef struct tpurr_loaded_program {
  tpurr_handle handle;
} tpurr_loaded_program;

// The library's version: "0.1.0".
const char *tpurr_version(void);

// ---- Errors ----

// gRPC's canonical codes.
typedef enum tpurr_code {
  TPURR_OK = 0,
  TPURR_CANCELLED = 1,
  TPURR_UNKNOWN = 2,
  TPURR_INVALID_ARGUMENT = 3,
  TPURR_DEADLINE_EXCEEDED = 4,
  TPURR_NOT_FOUND = 5,
  TPURR_ALREADY_EXISTS = 6,
  TPURR_PERMISSION_DENIED = 7,
  TPURR_RESOURCE_EXHAUSTED = 8,
  TPURR_FAILED_PRECONDITION = 9,
  TPURR_ABORTED = 10,
  TPURR_OUT_OF_RANGE = 11,
  TPURR_UNIMPLEMENTED = 12,
  TPURR_INTERNAL = 13,
  TPURR_UNAVAILABLE = 14,
  TPURR_DATA_LOSS = 15,
  TPURR_UNAUTHENTICATED = 16,
} tpurr_code;

// These three accept NULL, whose code is TPURR_OK. The message lives as long as the error.
tpurr_code tpurr_error_code(const tpurr_error *error);
const char *tpurr_error_message(const tpurr_error *error);
void tpurr_error_free(tpurr_error *error);

// ---- Drivers ----

// Opens a back end, such as "sim://v5e-8" or "grpc://10.0.0.2:8470".
tpurr_error *tpurr_open(const char *uri, tpurr_driver **driver);

// The same, and records everything to a new trace. An existing file is TPURR_ALREADY_EXISTS unless
// `overwrite` is set.
tpurr_error *tpurr_open_recording(const char *uri, const char *trace_path, bool overwrite,
                                  tpurr_driver **driver);

// Cancels the operations and frees the objects of every client of the back end. Older handles and
// events are refused from then on. If it fails, so do operations, until a reset succeeds.
tpurr_error *tpurr_reset(tpurr_driver *driver);

// Cancels unfinished operations, frees the driver's objects, completes its trace and frees the
// driver, even if it returns an error. Events and shapes stay valid. Accepts NULL.
tpurr_error *tpurr_close(tpurr_driver *driver);

// ---- System information ----

// The caller frees `*info`.
tpurr_error *tpurr_query_system_info(tpurr_driver *driver, tpurr_system_info **info);

// Accepts NULL.
void tpurr_system_info_free(tpurr_system_info *info);

// "TPU v5 lite", or "" if the back end does not say. Lives as long as `info`.
const char *tpurr_system_info_device_kind(const tpurr_system_info *info);

int tpurr_system_info_host_id(const tpurr_system_info *info);
int tpurr_system_info_host_count(const tpurr_system_info *info);

// The number of cores on this host.
size_t tpurr_system_info_core_count(const tpurr_system_info *info);

// The id by which operations name the core at `index`, or -1 past the last.
int tpurr_system_info_core_id(const tpurr_system_info *info, size_t index);

// The bytes that can be allocated on the core at `index`, or -1 if that is not known.
int64_t tpurr_system_info_core_memory(const tpurr_system_info *info, size_t index);

// Fills in where the core's chip lies in its slice. Returns false if that is not known.
bool tpurr_system_info_core_coordinates(const tpurr_system_info *info, size_t index, int xyz[3]);

// The core's place on its chip, and its slice among several; -1 past the last core.
int tpurr_system_info_core_index_on_chip(const tpurr_system_info *info, size_t index);
int tpurr_system_info_core_slice(const tpurr_system_info *info, size_t index);

// Of every core: "tpu", and its runtime's version or "". Both live as long as `info`.
const char *tpurr_system_info_platform(const tpurr_system_info *info);
const char *tpurr_system_info_platform_version(const tpurr_system_info *info);

// ---- Shapes ----

// The values are xla.PrimitiveType's, and its other array types are accepted by number.
typedef enum tpurr_type {
  TPURR_PRED = 1,
  TPURR_S8 = 2,
  TPURR_S16 = 3,
  TPURR_S32 = 4,
  TPURR_S64 = 5,
  TPURR_U8 = 6,
  TPURR_U16 = 7,
  TPURR_U32 = 8,
  TPURR_U64 = 9,
  TPURR_F16 = 10,
  TPURR_F32 = 11,
  TPURR_F64 = 12,
  TPURR_TUPLE = 13,
  TPURR_C64 = 15,
  TPURR_BF16 = 16,
  TPURR_TOKEN = 17,
  TPURR_C128 = 18,
  TPURR_TYPE_MAX = INT32_MAX,
} tpurr_type;

// The shape of a row-major array. The caller frees it.
tpurr_error *tpurr_shape_create(tpurr_type type, const int64_t *dims, size_t rank,
                                tpurr_shape **shape);

// Accepts NULL.
void tpurr_shape_free(tpurr_shape *shape);

tpurr_type tpurr_shape_type(const tpurr_shape *shape);
size_t tpurr_shape_rank(const tpurr_shape *shape);

// One for each dimension. They live as long as `shape`.
const int64_t *tpurr_shape_dims(const tpurr_shape *shape);

// The dimensions from the fastest-varying to the slowest, or NULL for row-major. A TPU host may
// choose any order for a program's result; the simulator always chooses row-major.
const int64_t *tpurr_shape_minor_to_major(const tpurr_shape *shape);

// The size of an array's data, which is dense and unpadded. 0 for a tuple.
size_t tpurr_shape_bytes(const tpurr_shape *shape);

// 0 for an array.
size_t tpurr_shape_tuple_size(const tpurr_shape *shape);

// Lives as long as `shape`. NULL past the last element.
const tpurr_shape *tpurr_shape_tuple_element(const tpurr_shape *shape, size_t index);

// ---- Events ----

// Waits until the operation has finished, and returns its failure, if any, for the caller to free.
tpurr_error *tpurr_event_wait(tpurr_event *event);

// Returns whether the operation finished within `nanoseconds`; 0 only asks. If it did,
// tpurr_event_wait() returns at once.
bool tpurr_event_wait_for(tpurr_event *event, int64_t nanoseconds);

// `error` is NULL for success, and is borrowed. A callback may submit operations and free events.
// It must not wait for an event or a result shape, and must not reset or close the driver.
typedef void tpurr_callback(void *context, const tpurr_error *error);

// Has `callback` called once, on any thread, when the operation finishes: here and now if it
// already has. That happens even if the event is freed first, but may be after a wait returns.
tpurr_error *tpurr_event_on_done(tpurr_event *event, tpurr_callback *callback, void *context);

// Does not cancel the operation. Accepts NULL.
void tpurr_event_free(tpurr_event *event);

// ---- Buffers ----

tpurr_error *tpurr_allocate(tpurr_driver *driver, int core, size_t size,
                            tpurr_event *const *wait_for, size_t wait_count, tpurr_buffer *buffer,
                            tpurr_event **event);

// `shape` is an array's.
tpurr_error *tpurr_allocate_shape(tpurr_driver *driver, int core, const tpurr_shape *shape,
                                  tpurr_event *const *wait_for, size_t wait_count,
                                  tpurr_buffer *buffer, tpurr_event **event);

// Groups buffers of one core, to be a program's argument or result. It does not own them.
tpurr_error *tpurr_allocate_tuple(tpurr_driver *driver, int core, const tpurr_buffer *children,
                                  size_t child_count, tpurr_event *const *wait_for,
                                  size_t wait_count, tpurr_buffer *buffer, tpurr_event **event);

tpurr_error *tpurr_free(tpurr_driver *driver, tpurr_buffer buffer, tpurr_event *const *wait_for,
                        size_t wait_count, tpurr_event **event);

// In these two, `size` is that of the whole buffer, and the host's memory must be left alone until
// the operation has finished.
tpurr_error *tpurr_transfer_to_device(tpurr_driver *driver, const void *source, size_t size,
                                      tpurr_buffer target, tpurr_event *const *wait_for,
                                      size_t wait_count, tpurr_event **event);
tpurr_error *tpurr_transfer_from_device(tpurr_driver *driver, tpurr_buffer source, void *target,
                                        size_t size, tpurr_event *const *wait_for,
                                        size_t wait_count, tpurr_event **event);

// Runs on the source's core, so later work on the target's core must wait for `*event`.
tpurr_error *tpurr_transfer_between_devices(tpurr_driver *driver, tpurr_buffer source,
                                            tpurr_buffer target, tpurr_event *const *wait_for,
                                            size_t wait_count, tpurr_event **event);

// ---- Programs ----

// A TPU host takes only the first.
typedef enum tpurr_format {
  TPURR_HLO_PROTO = 0,   // An encoded xla.HloProto.
  TPURR_HLO_MODULE = 1,  // An encoded xla.HloModuleProto.
  TPURR_STABLEHLO = 2,   // Portable bytecode.
  TPURR_FORMAT_MAX = INT32_MAX,
} tpurr_format;

// Copies `code`. Runs on the first core, but the program can be loaded on any.
tpurr_error *tpurr_compile(tpurr_driver *driver, tpurr_format format, const void *code, size_t size,
                           int replica_count, tpurr_event *const *wait_for, size_t wait_count,
                           tpurr_program *program, tpurr_event **event);

// Waits for the compilation, and gives the shape of the program's result for the caller to free.
tpurr_error *tpurr_program_result_shape(tpurr_driver *driver, tpurr_program program,
                                        tpurr_shape **shape);

// List the events of its loads in `wait_for`; loaded programs then go on working. A TPU host has no
// such request, and keeps a program until the driver closes.
tpurr_error *tpurr_free_program(tpurr_driver *driver, tpurr_program program,
                                tpurr_event *const *wait_for, size_t wait_count);

tpurr_error *tpurr_load(tpurr_driver *driver, int core, tpurr_program program,
                        tpurr_event *const *wait_for, size_t wait_count,
                        tpurr_loaded_program *loaded, tpurr_event **event);

tpurr_error *tpurr_unload(tpurr_driver *driver, tpurr_loaded_program loaded,
                          tpurr_event *const *wait_for, size_t wait_count, tpurr_event **event);

// Runs one replica on the core where it is loaded, into `output`: a tuple if the result is one.
// `replica_cores` is the device assignment: the core of each replica, in order. All of them must be
// submitted before any runs. It may be empty for a program of one replica.
tpurr_error *tpurr_execute(tpurr_driver *driver, tpurr_loaded_program loaded,
                           const tpurr_buffer *inputs, size_t input_count, tpurr_buffer output,
                           const int *replica_cores, size_t replica_count,
                           tpurr_event *const *wait_for, size_t wait_count, tpurr_event **event);

// ---- Maintenance ----
//
// A TPU host's gRPC server has none of these, and a PJRT plugin only the second.

typedef enum tpurr_memory_space {
  TPURR_HBM = 0,
  TPURR_VMEM = 1,
  TPURR_MEMORY_SPACE_MAX = INT32_MAX,
} tpurr_memory_space;

// A buffer that shows part of the core's temporary memory, and allocates nothing. Views that
// overlap share their bytes. Free it as any other.
tpurr_error *tpurr_view_temporary_memory(tpurr_driver *driver, int core, tpurr_memory_space space,
                                         int64_t offset, int64_t size, tpurr_event *const *wait_for,
                                         size_t wait_count, tpurr_buffer *buffer,
                                         tpurr_event **event);

// Unloads every program that this driver has loaded on the core.
tpurr_error *tpurr_unload_all(tpurr_driver *driver, int core, tpurr_event *const *wait_for,
                              size_t wait_count, tpurr_event **event);

// Moves the core's buffers together, so that its free HBM is one block. They keep their contents.
tpurr_error *tpurr_compact(tpurr_driver *driver, int core, tpurr_event *const *wait_for,
                           size_t wait_count, tpurr_event **event);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif  // TPURR_H
