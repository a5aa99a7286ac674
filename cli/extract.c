// tpurr extract: one entry of a trace as a trace of its own, or its program and arrays as files.
#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/schemes.h"
#include "base/log.h"
#include "cli/kernel_flags.h"
#include "cli/output.h"
#include "cli/report.h"
#include "replay/answers/extract/npy.h"
#include "replay/answers/extract/reproducer.h"
#include "replay/answers/extract/specimen.h"
#include "replay/report/json.h"

#define OPTIONS_FILE "compile_options.pb"

static const char *id_text;
static const char *output;
static const char *folder;
static const char *uri = DEFAULT_URI;
static int force;

static const struct {
  const char *name;
  const char *file;
} formats[] = {
    [PROGRAM_FORMAT__HLO_MODULE] = {"hlo", "program.hlo.pb"},
    [PROGRAM_FORMAT__MLIR] = {"stablehlo", "program.mlirbc"},
    [PROGRAM_FORMAT__EXECUTABLE] = {"executable", "program.executable"},
};

typedef struct Extraction {
  Provenance provenance;
  Driver *driver;
  Specimen specimen;
  json_t *arrays[2];  // The manifest's inputs and outputs.
  size_t computed_count;
} Extraction;

static Status *open_driver(void *context, Driver **driver) {
  Extraction *extraction = context;
  Provenance *provenance = &extraction->provenance;
  const char *anchored = uri;
  TRY(driver_anchor_uri(&provenance->arena, &anchored));
  TRY(restore_variables_aloud(provenance->trace, anchored, &provenance->arena));
  TRY(driver_open(uri, &extraction->driver));
  *driver = extraction->driver;
  return NULL;
}

static Status *write_bytes(void *context, FILE *stream) {
  const Bytes *bytes = context;
  if (bytes->size) fwrite(bytes->data, 1, bytes->size, stream);
  return NULL;
}

static Status *write_array(void *context, FILE *stream) {
  const SpecimenArray *array = context;
  npy_write(stream, array->shape, array->data);
  return NULL;
}

static Status *write_manifest(void *context, FILE *stream) {
  const Extraction *extraction = context;
  const Specimen *specimen = &extraction->specimen;
  json_t *manifest =
      json_pack("{sI so ss ss sI sI sO sO}", "entry", (json_int_t)extraction->provenance.id, "name",
                json_text(specimen->name), "program", formats[specimen->format].file, "format",
                formats[specimen->format].name, "replicas", (json_int_t)specimen->replica_count,
                "partitions", (json_int_t)specimen->partition_count, "inputs",
                extraction->arrays[0], "outputs", extraction->arrays[1]);
  if (!manifest) return status_out_of_memory();
  json_dumpf(manifest, stream, JSON_INDENT(2));
  fputc('\n', stream);
  json_decref(manifest);
  return NULL;
}

// These run below the guard of the provenance's arena.

static Status *write_file(Extraction *extraction, const char *name, OutputWrite *write,
                          void *context) {
  const char *path = arena_printf(&extraction->provenance.arena, "%s/%s", folder, name);
  return output_write(path, force, write, context);
}

static Status *add_array(Extraction *extraction, SpecimenArray *array) {
  Arena *arena = &extraction->provenance.arena;
  const char *name =
      arena_printf(arena, "%s-%zu%s.npy", array->is_output ? "output" : "input", array->index,
                   array->device < 0 ? "" : arena_printf(arena, ".device-%d", array->device));
  extraction->computed_count += array->is_computed;
  json_add(&extraction->arrays[array->is_output],
           json_pack("{ss sI so ss ss}", "file", name, "index", (json_int_t)array->index, "device",
                     array->device < 0 ? json_null() : json_integer(array->device), "type",
                     type_name(array->shape.type), "source",
                     array->is_computed ? "computed" : "recorded"));
  return write_file(extraction, name, write_array, array);
}

static bool is_extracted(const char *name) {
  for (size_t i = 0; i < COUNT_OF(formats); i++) {
    if (formats[i].file && strcmp(name, formats[i].file) == 0) return true;
  }
  return strcmp(name, OPTIONS_FILE) == 0 ||
         fnmatch("@(in|out)put-+([0-9])?(.device-+([0-9])).npy", name, FNM_EXTMATCH) == 0;
}

// The files of an earlier extraction would pass for part of this one.
static Status *remove_earlier_files(void) {
  DIR *listing = opendir(folder);
  if (!listing) return status_from_errno("%s", folder);
  Status *status = NULL;
  for (struct dirent *file = readdir(listing); file && !status; file = readdir(listing)) {
    if (is_extracted(file->d_name) && unlinkat(dirfd(listing), file->d_name, 0) != 0) {
      status = status_from_errno("%s/%s: cannot remove it", folder, file->d_name);
    }
  }
  closedir(listing);
  return status;
}

static Status *fill_folder(void *argument) {
  Extraction *extraction = argument;
  Specimen *specimen = &extraction->specimen;
  Arena *arena = &extraction->provenance.arena;
  const char *manifest = arena_printf(arena, "%s/manifest.json", folder);
  TRY(output_check(manifest, force));
  Workshop workshop = {open_driver, extraction,
                       arena_printf(arena, "%s/.inputs-%d.trace", folder, getpid())};
  TRY(specimen_gather(&extraction->provenance, workshop, specimen));
  if (force && access(manifest, F_OK) == 0) TRY(remove_earlier_files());
  TRY(write_file(extraction, formats[specimen->format].file, write_bytes, &specimen->code));
  if (specimen->options.size) {
    TRY(write_file(extraction, OPTIONS_FILE, write_bytes, &specimen->options));
  }
  for (size_t i = 0; i < specimen->array_count; i++) {
    TRY(add_array(extraction, &specimen->arrays[i]));
  }
  return write_file(extraction, "manifest.json", write_manifest, extraction);
}

// Like the trace, the folder holds the program's code and data, so it is its owner's alone.
static Status *write_files(Extraction *extraction) {
  bool is_new = mkdir(folder, S_IRWXU) == 0;
  if (!is_new && errno != EEXIST) return status_from_errno("%s: cannot create it", folder);
  Status *status = arena_guard(&extraction->provenance.arena, fill_folder, extraction);
  clear_progress();
  if (status && is_new) rmdir(folder);
  TRY(status);
  log_message("wrote %s, %zu input files and %zu output files to %s",
              formats[extraction->specimen.format].file, json_array_size(extraction->arrays[0]),
              json_array_size(extraction->arrays[1]), folder);
  if (extraction->computed_count) {
    log_message("%zu of the inputs were never on the host, and were computed on %s",
                extraction->computed_count, uri);
  }
  return NULL;
}

static Status *write_trace(Extraction *extraction, const char *path) {
  if (is_same_file(path, output)) {
    return status_new(STATUS_INVALID_ARGUMENT, "it is also the output; give -o another name");
  }
  int64_t count = 0;
  TRY(reproducer_write(&extraction->provenance, output, force, &count));
  log_message("wrote %" PRId64 " of %" PRId64 " entries to %s", count,
              trace_info(extraction->provenance.trace)->row_count[TABLE_ENTRIES], output);
  return NULL;
}

static Status *extract(void *context, const char *path, Trace *trace) {
  Extraction extraction = {.arrays = {json_array(), json_array()}};
  Status *status = provenance_read(trace, *(const int64_t *)context, &extraction.provenance);
  clear_progress();
  if (!status) status = output ? write_trace(&extraction, path) : write_files(&extraction);
  driver_destroy(extraction.driver);
  arena_release(&extraction.provenance.arena);
  json_decref(extraction.arrays[0]);
  json_decref(extraction.arrays[1]);
  return status;
}

static Status *read_arguments(const char *path, int64_t *id) {
  char *end = NULL;
  errno = 0;
  *id = id_text ? strtoll(id_text, &end, 10) : 0;
  if (!id_text || end == id_text || *end || errno) {
    return status_new(STATUS_INVALID_ARGUMENT, "extract: give an entry's id with --op ID");
  }
  if (!output == !folder) {
    return status_new(STATUS_INVALID_ARGUMENT, "extract: give either -o TRACE or --files FOLDER");
  }
  struct stat file;
  if (stat(path, &file) == 0 && S_ISDIR(file.st_mode)) {
    return status_new(STATUS_INVALID_ARGUMENT,
                      "%s: each of a folder's traces has ids of its own; name one trace", path);
  }
  return kernel_flags_apply(&uri, 1);
}

static int run(const char *const *operands) {
  int64_t id = 0;
  const char *path = operands[0];
  Status *status = read_arguments(path, &id);
  if (!status) status = visit_traces((TracePaths){&path, 1}, extract, &id);
  return exit_for_trace(status);
}

const Verb extract_verb = {
    .name = "extract",
    .summary = "Cuts a trace down to one entry, or writes its program and arrays as files",
    .example = "tpurr extract run.trace --op 17592186044422 -o step.trace",
    .operands = "TRACE --op ID (-o TRACE | --files FOLDER)",
    .operand_count = 1,
    .options =
        (const struct poptOption[]){
            {"op", 0, POPT_ARG_STRING, &id_text, 0,
             "The entry, by the id that a finding or the trace's entries table gives", "ID"},
            {"output", 'o', POPT_ARG_STRING, &output, 0,
             "Write the smallest trace that reproduces it", "TRACE"},
            {"files", 0, POPT_ARG_STRING, &folder, 0,
             "Write its program for XLA's tools, and its arrays for NumPy", "FOLDER"},
            {"on", 0, POPT_ARG_STRING, &uri, 0,
             "With --files, where to compute inputs that were never on the host "
             "(default: " DEFAULT_URI ")",
             "URI"},
            {"force", 0, POPT_ARG_NONE, &force, 0, "Overwrite the output if it exists", NULL},
            KERNEL_FLAGS,
            POPT_TABLEEND,
        },
    .run = run,
};
