// Runs each child in a process group of its own, and waits for it and for signals together.
#include "cli/workspace.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/arithmetic.h"
#include "base/clock.h"

enum { OUTPUT_TAIL_SIZE = 2000, OPEN_FOLDERS = 8 };

// For a child to tidy up in, between SIGTERM and SIGKILL.
#define GRACE (2 * SECOND)

const char *temporary_folder(void) {
  const char *folder = getenv("TMPDIR");
  return folder && *folder == '/' ? folder : P_tmpdir;
}

Status *workspace_open(Workspace *workspace) {
  static const int endings[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
  sigemptyset(&workspace->held);
  for (size_t i = 0; i < COUNT_OF(endings); i++) {
    struct sigaction action;
    sigaction(endings[i], NULL, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&workspace->held, endings[i]);
  }
  signal(SIGCHLD, SIG_DFL);  // If it is ignored, there is no exit status to wait for.
  sigaddset(&workspace->held, SIGCHLD);
  sigprocmask(SIG_BLOCK, &workspace->held, &workspace->original_mask);
  const char *parent = temporary_folder();
  snprintf(workspace->folder, sizeof workspace->folder, "%s/tpurr-XXXXXX", parent);
  if (mkdtemp(workspace->folder)) return NULL;
  Status *status = status_from_errno("create a folder in %s", parent);
  sigprocmask(SIG_SETMASK, &workspace->original_mask, NULL);
  return status;
}

static Status *spawn(const Workspace *workspace, const char *const *words, int output,
                     pid_t *child) {
  posix_spawn_file_actions_t actions;
  posix_spawnattr_t attributes;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
  posix_spawnattr_setsigmask(&attributes, &workspace->original_mask);
  int error = posix_spawn(child, words[0], &actions, &attributes, (char *const *)words, environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  errno = error;
  return error ? status_from_errno("start %s", words[0]) : NULL;
}

// Waits until `child` has ended, and leaves it unreaped so that its id stays its group's.
static Status *await(const sigset_t *signals, pid_t child, int64_t deadline) {
  for (;;) {
    siginfo_t ended = {0};
    if (waitid(P_PID, child, &ended, WEXITED | WNOHANG | WNOWAIT) != 0) {
      return status_from_errno("wait for a run");
    }
    if (ended.si_pid) return NULL;
    int64_t left = deadline - clock_now();
    if (left <= 0) return status_new(STATUS_DEADLINE_EXCEEDED, "the time is up");
    int number = sigtimedwait(signals, NULL, &(struct timespec){left / SECOND, left % SECOND});
    if (number < 0 || number == SIGCHLD) continue;
    raise(number);  // It is blocked, and so stays pending.
    return status_new(STATUS_CANCELLED, "%s", strsignal(number));
  }
}

// Returns the child's wait status.
static int end_group(pid_t child) {
  sigset_t only_children;
  sigemptyset(&only_children);
  sigaddset(&only_children, SIGCHLD);
  kill(-child, SIGTERM);
  status_free(await(&only_children, child, clock_now() + GRACE));
  kill(-child, SIGKILL);
  int wait_status = 0;
  waitpid(child, &wait_status, 0);
  return wait_status;
}

static Status *describe_failure(int wait_status, int output) {
  char tail[OUTPUT_TAIL_SIZE + 1];
  off_t start = max_i64(lseek(output, 0, SEEK_END) - OUTPUT_TAIL_SIZE, 0);
  ssize_t size = max_i64(pread(output, tail, OUTPUT_TAIL_SIZE, start), 0);
  tail[size - (size && tail[size - 1] == '\n')] = '\0';
  const char *lead = *tail ? "; its output ends:\n" : "";
  if (WIFSIGNALED(wait_status)) {
    return status_new(STATUS_ABORTED, "%s%s%s", strsignal(WTERMSIG(wait_status)), lead, tail);
  }
  return status_new(STATUS_ABORTED, "it exited with status %d%s%s", WEXITSTATUS(wait_status), lead,
                    tail);
}

Status *workspace_run(Workspace *workspace, const char *const *words, int64_t deadline) {
  char path[sizeof workspace->folder + sizeof "/output"];
  snprintf(path, sizeof path, "%s/output", workspace->folder);
  int output = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
  if (output < 0) return status_from_errno("create %s", path);
  pid_t child = 0;
  Status *status = spawn(workspace, words, output, &child);
  if (!status) {
    status = await(&workspace->held, child, deadline);
    int wait_status = end_group(child);
    if (!status && wait_status != 0) status = describe_failure(wait_status, output);
  }
  close(output);
  return status;
}

static int remove_file(const char *path, UNUSED const struct stat *file, UNUSED int type,
                       UNUSED struct FTW *walk) {
  remove(path);
  return 0;
}

void remove_tree(const char *path) {
  nftw(path, remove_file, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

void workspace_close(Workspace *workspace) {
  remove_tree(workspace->folder);
  sigprocmask(SIG_SETMASK, &workspace->original_mask, NULL);
}
