// Acts on the flights of a trace in their order, from one thread, and keeps the clock off whatever
// the recorded program did not do.
#include "replay/replayer.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "replay/engine/compiler.h"
#include "replay/engine/conversion.h"
#include "replay/engine/decoder.h"
#include "replay/engine/stopwatch.h"
#include "replay/engine/traffic.h"
#include "replay/engine/verifier.h"

struct Replayer {
  DecoderInput input;
  const ReplayOptions *options;
  Driver *driver;
  Clients clients;
  CoreMap cores;
  // Of the pass:
  PassKind kind;
  ReplayResult *result;
  Feed *feed;
  Stopwatch stopwatch;
  Activity running;  // What the trace's entries count as.
  Traffic traffic;
  int64_t shared_id;  // Of the latest shared launch that had succeeded, and its stream.
  int64_t shared_stream;
};

// Lets the device finish on the clock, before it stops for something else.
static Status *pause_for(Replayer *replayer, Activity activity) {
  TRY(traffic_settle(&replayer->traffic, replayer->traffic.seq));
  stopwatch_switch(&replayer->stopwatch, activity);
  return NULL;
}

static Status *replay_compile(Replayer *replayer, Flight *flight) {
  const CompiledProgram *kept = compiler_find(&replayer->clients, flight);
  // Every pass stops here, so that all do the same on the clock.
  TRY(pause_for(replayer, kept ? ACTIVITY_UNMEASURED : ACTIVITY_COMPILING));
  if (kept) return verifier_judge(replayer->options, flight, kept->response, replayer->result);
  TRY(compiler_adapt(replayer->options, &replayer->cores, flight));
  return compiler_run(&replayer->clients, replayer->options, flight, replayer->result);
}

static Status *keep_pace(Replayer *replayer, const Flight *flight) {
  if (!replayer->options->recorded_pace) return NULL;
  if (stopwatch_time_until(&replayer->stopwatch, flight->submit_ns) <= 0) return NULL;
  TRY(traffic_flush(&replayer->traffic));
  int64_t delay = stopwatch_time_until(&replayer->stopwatch, flight->submit_ns);
  if (delay > 0) clock_sleep(delay);
  return NULL;
}

// Every process must start its shared launches in one order, which separate streams would not keep.
// None waits for one that failed, since it would inherit the failure.
static Status *keep_launch_order(Replayer *replayer, Flight *flight) {
  RequestEntry *request = flight->request;
  if (entry_kind(request) != ENTRY_LAUNCH || !request->launch->span) return NULL;
  int64_t previous = replayer->shared_id;
  bool overtakes = flight->stream_number != replayer->shared_stream &&
                   flights_find(&replayer->traffic.flights, previous);
  if (flight->status == STATUS_OK) {
    replayer->shared_id = request->operation_id;
    replayer->shared_stream = flight->stream_number;
  }
  if (!overtakes) return NULL;
  int64_t *ids = arena_try_alloc(&flight->arena, request->n_wait_for_id + 1, sizeof *ids);
  if (!ids) return status_out_of_memory();
  for (size_t i = 0; i < request->n_wait_for_id; i++) {
    ids[i] = request->wait_for_id[i];
  }
  ids[request->n_wait_for_id++] = previous;
  request->wait_for_id = ids;
  return NULL;
}

// Gives the entry the replay's ids, and waits until it is due.
static Status *prepare(Replayer *replayer, Flight *flight) {
  Clients *clients = &replayer->clients;
  RequestEntry *request = flight->request;
  clients_translate(clients, request);
  request->operation_id = flight->in_checkpoint ? clients_own_id(clients, flight->id)
                                                : clients_entry_id(clients, request->operation_id);
  core_map_entry(&replayer->cores, request);
  TRY(keep_launch_order(replayer, flight));
  stopwatch_switch(&replayer->stopwatch, replayer->running);
  TRY(traffic_wait_turn(&replayer->traffic, flight));
  return keep_pace(replayer, flight);
}

// Takes `flight`. A trace of the replay learns that the errands were waited for.
static Status *send(Replayer *replayer, Flight *flight) {
  Errands *errands = &replayer->clients.errands;
  if (errands->last_id) flight->request->waited_for_id = errands->last_id;
  errands->last_id = 0;
  stopwatch_switch(&replayer->stopwatch, replayer->running);
  return traffic_add(&replayer->traffic, flight);
}

// After a finding the arrays may be missing, and that is no news.
static Status *unless_found(const Replayer *replayer, Status *status) {
  if (!replayer->result->finding_count) return status;
  status_free(status);
  return NULL;
}

static Status *refuse_conversion(void) {
  return status_new(STATUS_UNIMPLEMENTED, "that cannot be done while a launch talks to the host");
}

static bool is_conversing(const Flight *flight, UNUSED int64_t argument) {
  return flight->converses || flight->open_exchanges;
}

// A conversion waits for its arrays, whatever they are waiting for.
static Status *pause_to_convert(Replayer *replayer) {
  TRY(pause_for(replayer, ACTIVITY_CONVERTING));
  return flights_count(&replayer->traffic.flights, is_conversing, 0) ? refuse_conversion() : NULL;
}

static Status *convert_inputs(Replayer *replayer, Flight *flight, Conversion *conversion) {
  if (flight->horizon >= flight->seq || flight->amid_gang) return refuse_conversion();
  TRY(pause_to_convert(replayer));
  return unless_found(replayer, conversion_begin(conversion, flight->request->launch));
}

// Takes `flight`.
static Status *send_converted(Replayer *replayer, Flight *flight, const Mismatch *mismatch) {
  Conversion conversion = {&replayer->clients, mismatch, flight->id};
  Status *status = convert_inputs(replayer, flight, &conversion);
  if (status) feed_return(replayer->feed, flight);
  if (!status) status = send(replayer, flight);
  if (!status) status = pause_to_convert(replayer);
  if (!status) status = unless_found(replayer, conversion_finish(&conversion));
  replayer->result->converted += conversion.moved;
  replayer->result->converted_placeholders |= conversion.moved_placeholders;
  conversion_destroy(&conversion);
  return status;
}

// Takes `flight`.
static Status *send_launch(Replayer *replayer, Flight *flight, const CompiledProgram *program) {
  const Mismatch *mismatch = &program->mismatch;
  int64_t id = flight->id;
  Status *status = NULL;
  if (program->refusal) {
    feed_return(replayer->feed, flight);
    status = status_retain(program->refusal);
  } else if (mismatch->inputs.count || mismatch->outputs.count) {
    status = send_converted(replayer, flight, mismatch);
  } else {
    return send(replayer, flight);
  }
  return status_wrap(
      status, "entry %" PRId64 " (launch): convert to the back end's shardings and layouts", id);
}

static void count(Replayer *replayer, const Flight *flight) {
  ReplayResult *result = replayer->result;
  if (flight->in_checkpoint) return;
  result->entries++;
  result->made_up += flight->made_up;
  if (replayer->running != ACTIVITY_MEASURED) return;
  result->measured_entries += entry_kind(flight->request) != ENTRY_COMPILE;
  result->measured_runs += flight->counts_as_run;
}

// Takes `flight`.
static Status *replay_entry(Replayer *replayer, Flight *flight) {
  count(replayer, flight);
  const RequestEntry *request = flight->request;
  EntryKind succeeded = flight->status == STATUS_OK ? entry_kind(request) : ENTRY_UNKNOWN;
  const CompiledProgram *launched =
      succeeded == ENTRY_LAUNCH
          ? clients_program(&replayer->clients, request->launch->compiled_program_handle)
          : NULL;
  Status *status =
      succeeded == ENTRY_COMPILE ? replay_compile(replayer, flight) : prepare(replayer, flight);
  // One that failed in the recording, or was never answered, may succeed now.
  if (!status && entry_kind(request) == ENTRY_COMPILE && succeeded != ENTRY_COMPILE) {
    status = compiler_adapt(replayer->options, &replayer->cores, flight);
  }
  if (status || succeeded == ENTRY_COMPILE) {
    feed_return(replayer->feed, flight);
    return status;
  }
  return launched ? send_launch(replayer, flight, launched) : send(replayer, flight);
}

static bool has_outcome_for(const Flight *flight, int64_t client) {
  return flight_has_outcome(flight) && flight_belongs_to(flight, client);
}

static bool was_cancelled_for(const Flight *flight, int64_t client) {
  return flight->status == STATUS_CANCELLED && flight_belongs_to(flight, client);
}

// A free succeeds even if only the close let it start, by cancelling a run that was ahead of it.
static bool ended_unaided_for(const Flight *flight, int64_t client) {
  return has_outcome_for(flight, client) && !entry_table[entry_kind(flight->request)].only_frees;
}

static bool may_never_end_for(const Flight *flight, int64_t client) {
  bool frees = entry_table[entry_kind(flight->request)].only_frees;
  return flight_belongs_to(flight, client) &&
         (flight->open_ended || flight->held || (flight->status == NO_VALUE && !frees));
}

// Closing cancels, so the entries that got to their end in the recording get there first.
static Status *replay_close(Replayer *replayer, const Flight *cue) {
  Flights *flights = &replayer->traffic.flights;
  Clients *clients = &replayer->clients;
  bool cancels = flights_count(flights, was_cancelled_for, cue->client);
  TRY(flights_await_each(flights, cancels ? ended_unaided_for : has_outcome_for, cue->client));
  TRY(traffic_give_up(&replayer->traffic, cue->client));
  stopwatch_switch(&replayer->stopwatch, ACTIVITY_UNMEASURED);
  bool keeps = cue->cue == CUE_CLOSE && clients_would_keep(clients, cue->client) &&
               !flights_count(flights, may_never_end_for, cue->client);
  if (!keeps) {
    TRY(cue->cue == CUE_RESET ? clients_reset(clients) : clients_close(clients, cue->client));
    holdups_cancel(&replayer->traffic.holdups, cue->client);
  }
  TRY(flights_await_each(flights, flight_belongs_to, cue->client));
  if (keeps) clients_recycle(clients, cue);
  clients->errands.last_id = 0;
  return NULL;
}

static Status *query_system_info(Driver *driver) {
  Arena arena = {0};
  SystemInfo *info = NULL;
  Status *status = driver_system_info(driver, &arena, &info);
  arena_release(&arena);
  return status_wrap(status, "query the system");
}

static Status *replay_cue(Replayer *replayer, const Flight *cue) {
  Traffic *traffic = &replayer->traffic;
  traffic->amid_gang &= cue->amid_gang;  // A close, or the end of the trace, gives up on a gang.
  if (cue->cue == CUE_OPEN) return clients_open(&replayer->clients, cue->client);
  TRY(traffic_flush(traffic));
  switch (cue->cue) {
    case CUE_CLOSE:
    case CUE_RESET: return replay_close(replayer, cue);
    case CUE_QUERY: return query_system_info(replayer->driver);
    case CUE_OPEN_STREAM: return traffic_open_stream(traffic, cue->stream_number);
    case CUE_CLOSE_STREAM: traffic_close_stream(traffic, cue->stream_number); return NULL;
    case CUE_CHECKPOINT_END:
      replayer->result->checkpoints++;
      return traffic_settle(traffic, cue->seq);
    default: break;
  }
  bool measures = cue->cue == CUE_RANGE_START && replayer->kind == PASS_REPETITION;
  replayer->running = measures ? ACTIVITY_MEASURED : ACTIVITY_UNMEASURED;
  return pause_for(replayer, ACTIVITY_UNMEASURED);
}

// Takes `flight`.
static Status *replay_flight(Replayer *replayer, Flight *flight) {
  int64_t horizon = flight->horizon;
  bool amid_gang = flight->amid_gang;
  IdRange ids = flight->ids;
  replayer->traffic.seq = flight->seq;
  bool is_entry = flight->cue == CUE_ENTRY;
  Status *status = is_entry ? replay_entry(replayer, flight) : replay_cue(replayer, flight);
  if (!is_entry) feed_return(replayer->feed, flight);
  replayer->traffic.horizon = horizon;
  replayer->traffic.amid_gang = amid_gang;
  return status ? status : holdups_pass(&replayer->traffic.holdups, ids);
}

static Status *run_pass(Replayer *replayer) {
  while (!feed_is_over(replayer->feed)) {
    TRY(pause_for(replayer, ACTIVITY_READING));
    feed_fill(replayer->feed);
    stopwatch_switch(&replayer->stopwatch, ACTIVITY_UNMEASURED);
    for (Flight *flight; (flight = feed_take(replayer->feed));) {
      TRY(replay_flight(replayer, flight));
    }
  }
  return traffic_flush(&replayer->traffic);
}

Status *replayer_run(Replayer *replayer, PassKind kind, ReplayResult *result) {
  const ReplayOptions *options = replayer->options;
  *result = (ReplayResult){0};
  replayer->kind = kind;
  replayer->result = result;
  replayer->running = ACTIVITY_UNMEASURED;
  TRY(feed_start(decoder_produce, &replayer->input,
                 options->read_ahead ? options->read_ahead : DEFAULT_READ_AHEAD, &replayer->feed));
  traffic_init(&replayer->traffic, &replayer->clients, options, replayer->feed, result,
               trace_info(replayer->input.trace)->complete && !options->stop_seq);
  stopwatch_start(&replayer->stopwatch, options->shim, kind);
  Status *status = run_pass(replayer);
  result->times = stopwatch_stop(&replayer->stopwatch);
  // Closing a client is what ends the entries that wait for something which will never come.
  Flights *flights = &replayer->traffic.flights;
  if (status || feed_has_failed(replayer->feed) ||
      flights_count(flights, may_never_end_for, NO_VALUE)) {
    clients_abandon(&replayer->clients);
    holdups_cancel(&replayer->traffic.holdups, NO_VALUE);
  }
  if (!status) status = flights_await_each(flights, flight_belongs_to, NO_VALUE);
  traffic_destroy(&replayer->traffic);
  return status_first(status, feed_stop(replayer->feed));
}

static Status *check_range(ReplayRange range) {
  if (range.first >= 0 && (range.last == 0 || range.last >= range.first)) return NULL;
  return status_new(STATUS_INVALID_ARGUMENT, "there are no runs from %" PRId64 " to %" PRId64,
                    range.first, range.last);
}

Status *replayer_create(Trace *trace, Driver *driver, const ReplayOptions *options,
                        Replayer **replayer) {
  TRY(check_range(options->range));
  Replayer *created = *replayer = malloc(sizeof *created);
  if (!created) return status_out_of_memory();
  *created = (Replayer){{trace, options}, options, driver};
  clients_init(&created->clients, driver, options->repeats, trace_info(trace)->start_wall_ns);
  Status *status = options->in_job ? core_map_fill(&created->cores, trace, driver) : NULL;
  if (!status) return NULL;
  replayer_destroy(created);
  *replayer = NULL;
  return status;
}

void replayer_destroy(Replayer *replayer) {
  if (!replayer) return;
  clients_destroy(&replayer->clients);
  core_map_destroy(&replayer->cores);
  free(replayer);
}

Status *replay_trace(Trace *trace, Driver *driver, const ReplayOptions *options,
                     ReplayResult *result) {
  *result = (ReplayResult){0};
  Replayer *replayer = NULL;
  TRY(replayer_create(trace, driver, options, &replayer));
  Status *status = replayer_run(replayer, PASS_REPETITION, result);
  replayer_destroy(replayer);
  return status;
}
