// Starts threads with signals blocked.
#include "base/thread.h"

#include <errno.h>
#include <signal.h>

Status *thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument) {
  static const int faults[] = {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV};
  sigset_t blocked;
  sigset_t previous;
  sigfillset(&blocked);
  for (size_t i = 0; i < COUNT_OF(faults); i++) {
    sigdelset(&blocked, faults[i]);
  }
  pthread_sigmask(SIG_SETMASK, &blocked, &previous);
  int error = pthread_create(thread, NULL, run, argument);
  pthread_sigmask(SIG_SETMASK, &previous, NULL);
  if (error) {
    errno = error;
    return status_from_errno("start thread %s", name);
  }
  pthread_setname_np(*thread, name);
  return NULL;
}
