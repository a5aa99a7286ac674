// The callbacks through which a plugin reaches the client of a launch.
#include "driver/pjrt/host/exchange.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

// One channel on one device.
typedef struct Endpoint {
  Job *job;
  pthread_mutex_t *turn;  // A launch has one chain of exchanges, which its devices take in turn.
  HostExchangeResponse transfer;
  size_t size;
  uint8_t *gathered;  // Of a send, which may come in several chunks.
  size_t gathered_size;
} Endpoint;

// After one failure the client is asked nothing more.
static Status *exchange(Endpoint *endpoint, void *reply, size_t reply_size) {
  Job *job = endpoint->job;
  pthread_mutex_lock(endpoint->turn);
  Status *status = status_retain(job->failure);
  if (!status) status = task_exchange(job->task, &endpoint->transfer, reply, reply_size);
  job_fail(job, status_retain(status));
  pthread_mutex_unlock(endpoint->turn);
  return status;
}

static Status *take_chunk(Endpoint *endpoint, const PJRT_Chunk *chunk, bool done) {
  size_t filled = endpoint->gathered_size + chunk->size;
  if (filled > endpoint->size || (done && filled < endpoint->size)) {
    return status_new(STATUS_INTERNAL, "the plugin sent %zu bytes on channel %" PRId64 ", not %zu",
                      filled, endpoint->transfer.channel_id, endpoint->size);
  }
  if (chunk->size > 0)
    memcpy(endpoint->gathered + endpoint->gathered_size, chunk->data, chunk->size);
  endpoint->gathered_size = done ? 0 : filled;
  return done ? exchange(endpoint, NULL, 0) : NULL;
}

static PJRT_Error *on_send(PJRT_Chunk *chunk, PJRT_CallbackError *make_error,
                           UNUSED size_t total_size, bool done, void *argument) {
  Job *job = ((Endpoint *)argument)->job;
  job_enter_callback(job);
  Status *status = take_chunk(argument, chunk, done);
  if (chunk->deleter) chunk->deleter(chunk->data, chunk->deleter_arg);
  const char *message = status_message(status);
  PJRT_Error *error =
      status ? (*make_error)((PJRT_Error_Code)status_code(status), message, strlen(message)) : NULL;
  job_fail(job, status);
  job_leave_callback(job);
  return error;
}

static void free_chunk(void *data, UNUSED void *argument) {
  free(data);
}

static Status *fill_stream(Endpoint *endpoint, PJRT_CopyToDeviceStream *stream) {
  Job *job = endpoint->job;
  PJRT_Chunk chunk = {malloc(endpoint->size + 1), endpoint->size, free_chunk};
  if (!chunk.data) return status_out_of_memory();
  Status *status = exchange(endpoint, chunk.data, chunk.size);
  if (status) {
    free(chunk.data);
    return status;
  }
  PJRT_CopyToDeviceStream_AddChunk_Args args = {.stream = stream, .chunk = &chunk};
  TRY(PJRT_CALL(job->host->api, CopyToDeviceStream_AddChunk, &args));
  job_watch(job, args.transfer_complete);
  return NULL;
}

// PJRT's only way to fail a recv is to end its stream early.
static void on_receive(PJRT_CopyToDeviceStream *stream, void *argument) {
  Job *job = ((Endpoint *)argument)->job;
  job_enter_callback(job);
  job_fail(job, fill_stream(argument, stream));
  PJRT_CopyToDeviceStream_Destroy_Args args = {.stream = stream};
  job_fail(job, PJRT_CALL(job->host->api, CopyToDeviceStream_Destroy, &args));
  job_leave_callback(job);
}

static Endpoint *endpoint_new(Job *job, pthread_mutex_t *turn, Channel channel, size_t device) {
  Endpoint *endpoint = ARENA_NEW(job->arena, Endpoint);
  *endpoint = (Endpoint){job, turn, HOST_EXCHANGE_RESPONSE__INIT, shape_bytes(channel.shape)};
  HostExchangeResponse *transfer = &endpoint->transfer;
  transfer->channel_id = channel.id;
  transfer->core_index = (int32_t)device;
  transfer->shape = shape_to_proto(job->arena, channel.shape);
  transfer->to_host = transfer->has_data = channel.to_host;
  if (channel.to_host) {
    endpoint->gathered = arena_try_alloc_raw(job->arena, endpoint->size + 1);
    if (!endpoint->gathered) arena_escape(job->arena);
    transfer->data = (ProtobufCBinaryData){endpoint->size, endpoint->gathered};
  }
  return endpoint;
}

void host_exchange_connect(Job *job, const HostProgram *program, size_t device_count,
                           PJRT_ExecuteOptions *options) {
  Arena *arena = job->arena;
  pthread_mutex_t *turn = ARENA_NEW(arena, pthread_mutex_t);
  *turn = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  options->use_major_to_minor_data_layout_for_callbacks = true;
  options->send_callbacks = ARENA_ARRAY(arena, PJRT_SendCallbackInfo *, device_count);
  options->recv_callbacks = ARENA_ARRAY(arena, PJRT_RecvCallbackInfo *, device_count);
  for (size_t device = 0; device < device_count; device++) {
    options->num_send_ops = options->num_recv_ops = 0;
    for (size_t i = 0; i < program->channel_count; i++) {
      Channel channel = program->channels[i];
      Endpoint *endpoint = endpoint_new(job, turn, channel, device);
      if (channel.to_host) {
        ARENA_APPEND(arena, options->send_callbacks[device], options->num_send_ops,
                     ((PJRT_SendCallbackInfo){channel.id, endpoint, on_send}));
      } else {
        ARENA_APPEND(arena, options->recv_callbacks[device], options->num_recv_ops,
                     ((PJRT_RecvCallbackInfo){channel.id, endpoint, on_receive}));
      }
    }
  }
}
