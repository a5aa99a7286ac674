// A handler that only counts.
#include "recorder/signals.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

static struct {
  atomic_bool watched;
  atomic_uint count;
  struct sigaction previous;
} signals[NSIG];

static void count_signal(int number, siginfo_t *info, void *context) {
  signals[number].count++;
  const struct sigaction *previous = &signals[number].previous;
  if (previous->sa_handler == SIG_DFL || previous->sa_handler == SIG_IGN) return;
  if (previous->sa_flags & SA_SIGINFO) {
    previous->sa_sigaction(number, info, context);
  } else {
    previous->sa_handler(number);
  }
}

void signals_watch(int number) {
  if (number == 0 || atomic_exchange(&signals[number].watched, true)) return;
  struct sigaction action = {.sa_sigaction = count_signal,
                             .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
  sigaction(number, NULL, &signals[number].previous);
  sigaction(number, &action, NULL);
}

unsigned signals_count(int number) {
  return signals[number].count;
}
