// Forks, and keeps the state of the signal handler.
#include "cli/child.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/log.h"
#include "cli/workspace.h"

static const int forwarded_signals[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
                                        SIGUSR1, SIGUSR2, SIGALRM};

static sigset_t original_mask;
static const volatile pid_t *volatile recipients;
static volatile sig_atomic_t recipient_count;
static volatile sig_atomic_t last_interruption;

int child_exit_status(int wait_status) {
  return WIFSIGNALED(wait_status) ? EXIT_SIGNAL_BASE + WTERMSIG(wait_status)
                                  : WEXITSTATUS(wait_status);
}

Status *child_set_variable(const char *name, const char *value) {
  int result = value ? setenv(name, value, true) : unsetenv(name);
  return result == 0 ? NULL : status_from_errno("set %s", name);
}

Status *mailbox_open(Mailbox *mailbox, const char *variable) {
  snprintf(mailbox->path, sizeof mailbox->path, "%s/tpurr-XXXXXX", temporary_folder());
  int descriptor = mkostemp(mailbox->path, O_CLOEXEC);
  mailbox->file = descriptor < 0 ? NULL : fdopen(descriptor, "r");
  if (!mailbox->file) return status_from_errno("create %s", mailbox->path);
  return child_set_variable(variable, mailbox->path);
}

void mailbox_close(Mailbox *mailbox) {
  if (!mailbox->file) return;
  fclose(mailbox->file);
  unlink(mailbox->path);
}

// A terminal's signals come from the kernel, and go to the children as well as to us.
static void forward_signal(int number, siginfo_t *info, UNUSED void *context) {
  int saved = errno;
  bool from_keyboard = info->si_code == SI_KERNEL && (number == SIGINT || number == SIGQUIT);
  if (number == SIGINT || number == SIGTERM) last_interruption = number;
  for (int i = 0; !from_keyboard && i < recipient_count; i++) {
    pid_t child = recipients[i];
    if (child > 0) kill(child, number);
  }
  errno = saved;
}

void signals_hold(void) {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, &original_mask);
  signal(SIGCHLD, SIG_DFL);  // If it is ignored, there is no exit status to wait for.
}

void signals_forward(const volatile pid_t *children, int count) {
  recipient_count = 0;
  recipients = children;
  recipient_count = count;
  struct sigaction action = {.sa_sigaction = forward_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
  for (size_t i = 0; i < COUNT_OF(forwarded_signals); i++) {
    sigaction(forwarded_signals[i], &action, NULL);
  }
  sigprocmask(SIG_SETMASK, &original_mask, NULL);
}

int signals_last_interruption(void) {
  return last_interruption;
}

// The system's own words mislead where the file is plainly there.
static const char *advice_for(const char *program, int error) {
  struct stat file;
  if (stat(program, &file) != 0) {
    if (strchr(program, '=')) return "; to set a variable, put `env` first";
    return strchr(program, ' ') ? "; give the command as separate words, without quotes" : "";
  }
  if (!S_ISREG(file.st_mode)) return "";
  if (error == ENOENT && strchr(program, '/')) {
    return "; its interpreter is missing, or its #! line ends with a carriage return";
  }
  return "; a script needs its interpreter first, as in `-- python train.py`";
}

_Noreturn static void become(const char *const *words, ChildOptions options, pid_t parent) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);         // The one signal that cannot be forwarded.
  if (getppid() != parent) raise(SIGKILL);  // It died before that was arranged.
  if (options.apart) setpgid(0, 0);
  if (options.output) dup2(options.output, STDOUT_FILENO);
  int nothing = options.no_input ? open("/dev/null", O_RDONLY | O_CLOEXEC) : -1;
  if (nothing >= 0) dup2(nothing, STDIN_FILENO);
  sigprocmask(SIG_SETMASK, &original_mask, NULL);
  execvp(words[0], (char *const *)words);
  int error = errno;
  log_message("run %s: %s%s", words[0], strerror(error), advice_for(words[0], error));
  _exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

Status *child_start(const char *const *words, ChildOptions options, pid_t *child) {
  pid_t parent = getpid();
  pid_t process = fork();
  if (process == 0) become(words, options, parent);
  if (process < 0) return status_from_errno("start %s", words[0]);
  *child = process;
  return NULL;
}
