// Reads what a recorded process is told, and names its trace.
#include "recorder/process.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "recorder/folder.h"

const char *process_variable(const char *name) {
  const char *value = getenv(name);
  return value && *value ? value : NULL;
}

// The file is gone if the process outlives `tpurr run`, and then nobody is listening.
void process_leave_mark(char mark) {
  const char *path = process_variable(USAGE_VARIABLE);
  int file = path ? open(path, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
  if (file < 0) return;
  if (write(file, &mark, 1) != 1) log_failure(status_from_errno("write %s", path));
  close(file);
}

Status *process_create_trace(const char *trace, const char *back_end, const SystemInfo *slice,
                             TraceCreator *create, void *context) {
  TraceOptions options = {
      .back_end = back_end,
      .job = process_variable(JOB_VARIABLE),
      .process_index = slice->host_id,
      .process_count = slice->host_count,
  };
  TRY(capture_from_environment(&options.capture));
  for (int number = 0;; number++) {
    char *path = NULL;
    if (number > 0) TRY(trace_sibling_path(trace, "child", number, &path));
    options.path = path ? path : trace;
    Status *status = create(context, &options);
    free(path);
    if (status_code(status) != STATUS_ALREADY_EXISTS) return status;
    status_free(status);
  }
}
