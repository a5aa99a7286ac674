// tpurr record: runs a command as `tpurr run` does, and writes a trace for each of its processes.
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/environment.h"
#include "base/log.h"
#include "cli/command.h"
#include "cli/verb.h"

static const char *output;
static const char *uri;
static int force;

static const struct poptOption options[] = {
    {"output", 'o', POPT_ARG_STRING, &output, 0,
     "the trace to write; further processes write NAME.child-N.EXTENSION", "TRACE"},
    {"on", 0, POPT_ARG_STRING, &uri, 0, "the back end, such as sim://", "URI"},
    {"force", 0, POPT_ARG_NONE, &force, 0, "replace the trace and those of its children", NULL},
    POPT_TABLEEND,
};

// The command may change its folder before it opens the device.
static Status *make_absolute(const char *path, char absolute[PATH_MAX]) {
  char folder[PATH_MAX] = "";
  if (*path != '/' && !getcwd(folder, sizeof folder)) return status_from_errno("find this folder");
  if (snprintf(absolute, PATH_MAX, "%s%s%s", folder, *folder ? "/" : "", path) < PATH_MAX)
    return NULL;
  return status_new(STATUS_INVALID_ARGUMENT, "the path is too long");
}

static Status *check_folder(const char *trace) {
  char copy[PATH_MAX];
  snprintf(copy, sizeof copy, "%s", trace);
  const char *folder = dirname(copy);
  return access(folder, W_OK | X_OK) == 0 ? NULL : status_from_errno("write to %s", folder);
}

static Status *clear_path(const char *path, bool *existed) {
  struct stat file;
  *existed = lstat(path, &file) == 0;
  if (!*existed) return errno == ENOENT ? NULL : status_from_errno("%s", path);
  if (!S_ISREG(file.st_mode) && !S_ISLNK(file.st_mode)) {
    return status_new(STATUS_INVALID_ARGUMENT, "%s is not a regular file", path);
  }
  if (!force)
    return status_new(STATUS_ALREADY_EXISTS, "%s exists; overwrite it with --force", path);
  return unlink(path) == 0 ? NULL : status_from_errno("remove %s", path);
}

// Processes take the first path that is free, so an earlier run's traces must not be in the way.
static Status *clear_paths(const char *trace) {
  bool existed = true;
  for (int number = 0; existed || number == 1; number++) {
    char *path;
    TRY(child_trace_path(trace, number, &path));
    Status *status = clear_path(path, &existed);
    free(path);
    TRY(status);
  }
  return NULL;
}

static Status *prepare(char trace[PATH_MAX]) {
  if (!output || !*output)
    return status_new(STATUS_INVALID_ARGUMENT, "record: name the trace with -o TRACE");
  if (!uri) {
    return status_new(STATUS_UNIMPLEMENTED,
                      "record: recording a real PJRT plugin is not supported; name a back end with "
                      "--on, such as --on sim://");
  }
  TRY(command_prepare(uri));
  TRY(status_wrap(make_absolute(output, trace), "record %s", output));
  TRY(status_wrap(check_folder(trace), "record %s", output));
  return clear_paths(output);
}

static void report_children(void) {
  for (int number = 1;; number++) {
    char *path;
    log_failure(child_trace_path(output, number, &path));
    bool exists = path && access(path, F_OK) == 0;
    if (exists) log_message("another process recorded %s", path);
    free(path);
    if (!exists) return;
  }
}

static int run(const char *const *command) {
  char trace[PATH_MAX];
  Status *status = prepare(trace);
  if (status) return exit_for(status);
  int exit_status = command_run(command, uri, trace);
  report_children();
  return exit_status;
}

const Verb record_verb = {
    .name = "record",
    .summary = "run a JAX or other PJRT program and record it to a trace",
    .operands = "-o TRACE --on URI -- COMMAND...",
    .operand_count = TAKES_A_COMMAND,
    .options = options,
    .run = run,
};
