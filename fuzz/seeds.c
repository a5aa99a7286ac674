// Usage: seeds FOLDER FILE...
// Writes first inputs to FOLDER/entries and FOLDER/trace, from programs and from recorded traces.
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "driver/entry.h"
#include "fuzz/client.h"
#include "fuzz/launch.h"
#include "fuzz/sandbox.h"
#include "recorder/chunk.h"
#include "recorder/database.h"
#include "recorder/reader.h"

// A long input is a slow one.
enum { MOST_ENTRIES = 48, LARGEST_PAYLOAD = 2 << 10, LARGEST_PROGRAM = 64 << 10 };

typedef struct Seeding {
  Arena arena;
  const char *folder;
  const char *path;
  int number;
  Trace *trace;
  StreamRequest request;
} Seeding;

static char *seed_path(Seeding *seeding, const char *target) {
  return arena_printf(&seeding->arena, "%s/%s/%s-%d", seeding->folder, target,
                      basename(seeding->path), seeding->number);
}

// With small pages, which cuts a short trace to a tenth of its size.
static Status *keep_recording(Seeding *seeding) {
  sqlite3 *database = NULL;
  sqlite3_open(sandbox_path(), &database);
  const char *path = seed_path(seeding, "trace");
  remove(path);
  char *sql =
      sqlite3_mprintf("PRAGMA journal_mode = OFF; PRAGMA page_size = 512; VACUUM INTO %Q", path);
  Status *status = database_run(database, sql);
  sqlite3_free(sql);
  database_close(database);
  return status;
}

static CaptureOptions choose_capture(int number) {
  CaptureOptions capture = {.queue_size = 1 << 20};
  switch (number % 6) {
    case 1: capture.payloads = PAYLOADS_HASH; break;
    case 2: capture.checkpoint_interval = 1; break;
    case 4: capture.payloads = PAYLOADS_NONE; break;
    case 5: capture.window = (CaptureWindow){.first = 1, .launches = 1}; break;
    default: break;
  }
  return capture;
}

static Status *write_seeds(Seeding *seeding, const StreamRequest *request) {
  Bytes wire;
  TRY(message_pack(&seeding->arena, request, &wire));
  must_write(seed_path(seeding, "entries"), wire);
  CaptureOptions capture = choose_capture(seeding->number);
  client_play_on_simulator(request, 0, &capture);
  return keep_recording(seeding);
}

static Status *seed_from_program(Seeding *seeding, ProgramFormat format) {
  FILE *file = fopen(seeding->path, "rb");
  if (!file) return status_from_errno("cannot read it");
  static uint8_t data[LARGEST_PROGRAM];
  Bytes code = {data, fread(data, 1, sizeof data, file)};
  fclose(file);
  const StreamRequest *request = launch_script(&seeding->arena, format, code, seeding->number % 2);
  return request && request->n_entry <= MOST_ENTRIES ? write_seeds(seeding, request) : NULL;
}

// Large uploads and programs stay empty, so that their entries fail.
static Status *take_entry(void *context, const EntryRow *row) {
  Seeding *seeding = context;
  if (!row->request.data || seeding->request.n_entry == MOST_ENTRIES) return NULL;
  bool small = digest_payload_size(row->request_payload) <= LARGEST_PAYLOAD;
  RequestEntry *entry = NULL;
  TRY(row_request(row, small ? seeding->trace : NULL, &seeding->arena, &entry));
  entry->has_thread_id = true;
  entry->thread_id = row->stream;
  ARENA_APPEND(&seeding->arena, seeding->request.entry, seeding->request.n_entry, entry);
  return NULL;
}

static Status *seed_from_trace(Seeding *seeding) {
  TRY(trace_open(seeding->path, &seeding->trace));
  Status *status = trace_scan(seeding->trace, &(TraceVisitor){take_entry, .context = seeding});
  trace_close(seeding->trace);
  return status ? status : write_seeds(seeding, &seeding->request);
}

static Status *seed_from_file(void *argument) {
  Seeding *seeding = argument;
  const char *extension = strrchr(seeding->path, '.');
  if (extension && strcmp(extension, ".trace") == 0) return seed_from_trace(seeding);
  bool is_hlo = extension && strcmp(extension, ".hlo") == 0;
  return seed_from_program(seeding, is_hlo ? PROGRAM_FORMAT__HLO_MODULE : PROGRAM_FORMAT__MLIR);
}

int main(int count, char **arguments) {
  for (int i = 2; i < count; i++) {
    Seeding seeding = {
        .folder = arguments[1], .path = arguments[i], .number = i, .request = STREAM_REQUEST__INIT};
    must(status_wrap(arena_guard(&seeding.arena, seed_from_file, &seeding), "%s", seeding.path));
    arena_release(&seeding.arena);
  }
  return 0;
}
