// Events of the C API: waits, callbacks and cancelling.
#include <semaphore.h>

#include "tests/api/client.h"

TestSuite(event, .timeout = 200, .fini = stop);

typedef struct Outcome {
  sem_t called;
  tpurr_code code;
} Outcome;

static void keep_outcome(void *context, const tpurr_error *error) {
  Outcome *outcome = context;
  outcome->code = tpurr_error_code(error);
  sem_post(&outcome->called);
}

static tpurr_code await_outcome(Outcome *outcome) {
  sem_wait(&outcome->called);
  return outcome->code;
}

static void watch(tpurr_event *event, Outcome *outcome) {
  sem_init(&outcome->called, 0, 0);
  OK(tpurr_event_on_done(event, keep_outcome, outcome));
}

ON_BOTH(event, a_replica_waits_for_the_others) {
  static const int cores[] = {3, 1};
  static const float scales[] = {1, 4};
  tpurr_program program = compile_axpy(TPURR_HLO_PROTO, 2);
  Replica first = start_axpy(program, 1, &scales[0], cores, 2);
  Outcome early;
  Outcome late;
  watch(first.done, &early);
  cr_assert_not(tpurr_event_wait_for(first.done, 0));
  cr_assert_not(tpurr_event_wait_for(first.done, 20000000));
  cr_assert_neq(sem_trywait(&early.called), 0);

  Replica second = start_axpy(program, 3, &scales[1], cores, 2);
  cr_assert(tpurr_event_wait_for(first.done, INT64_MAX));
  cr_assert_eq(await_outcome(&early), TPURR_OK);
  watch(first.done, &late);
  cr_assert_eq(sem_trywait(&late.called), 0);
  cr_assert_eq(finish_axpy(first), 20);
  cr_assert_eq(finish_axpy(second), 50);
}

ON_BOTH(event, closing_cancels_and_events_outlive_the_driver) {
  static const float a = 1;
  Replica alone = start_axpy(compile_axpy(TPURR_HLO_PROTO, 2), 0, &a, (int[]){0, 1}, 2);
  Outcome outcome;
  watch(alone.done, &outcome);
  OK(tpurr_close(tpu));
  tpu = NULL;
  cr_assert_eq(await_outcome(&outcome), TPURR_CANCELLED);
  FAILS(finish(alone.done), TPURR_CANCELLED, "closed");
}

typedef struct Chain {
  int remaining;
  tpurr_buffer buffer;
  sem_t finished;
} Chain;

static void extend_chain(void *context, const tpurr_error *error) {
  Chain *chain = context;
  tpurr_event *event = NULL;
  if (error || --chain->remaining == 0 ||
      tpurr_transfer_to_device(tpu, "x", 1, chain->buffer, NO_WAIT, &event) ||
      tpurr_event_on_done(event, extend_chain, chain)) {
    sem_post(&chain->finished);
  }
  tpurr_event_free(event);
}

ON_BOTH(event, a_callback_may_submit) {
  Chain chain = {.remaining = 100, .buffer = upload(0, "x", 1)};
  sem_init(&chain.finished, 0, 0);
  extend_chain(&chain, NULL);
  sem_wait(&chain.finished);
  cr_assert_eq(chain.remaining, 0);
}
