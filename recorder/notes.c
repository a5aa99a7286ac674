// Keeps notes by key and gaps by reason, and finds out how the process was started.
#include "recorder/notes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"

// Reasons may hold numbers, so there must be an end to them.
enum { MOST_REASONS = 1000 };
#define FURTHER_REASONS "further gaps, of too many kinds to list"

typedef struct Note {
  const char *text;
  char key[];  // With the text after it.
} Note;

typedef struct Gap {
  GapRow row;
  char reason[];
} Gap;

void notes_clear(Notes *notes) {
  map_clear(&notes->texts, free);
  map_clear(&notes->gaps, free);
}

Status *notes_set(Notes *notes, const char *key, const char *text) {
  size_t key_size = strlen(key) + 1;
  size_t text_size = strlen(text) + 1;
  Note *note = malloc(sizeof *note + key_size + text_size);
  Note *replaced = map_get(&notes->texts, key, key_size);
  if (!note || !map_put(&notes->texts, key, key_size, note)) {
    free(note);
    return status_out_of_memory();
  }
  note->text = memcpy(mempcpy(note->key, key, key_size), text, text_size);
  free(replaced);
  notes->changed = true;
  return NULL;
}

Status *notes_add_gap(Notes *notes, const char *reason, int64_t time_ns) {
  size_t count = map_count(&notes->gaps);
  if (count >= MOST_REASONS && !map_get(&notes->gaps, reason, strlen(reason) + 1)) {
    reason = FURTHER_REASONS;
  }
  size_t size = strlen(reason) + 1;
  Gap *gap = map_get(&notes->gaps, reason, size);
  if (!gap) {
    gap = malloc(sizeof *gap + size);
    if (!gap || !map_put(&notes->gaps, reason, size, gap)) {
      free(gap);
      return status_out_of_memory();
    }
    gap->row = (GapRow){(int64_t)count + 1, time_ns, .reason = memcpy(gap->reason, reason, size)};
    log_message("the trace has a gap: %s", reason);
  }
  gap->row.count++;
  notes->changed = true;
  return NULL;
}

// As a shell would read it back.
static void print_word(FILE *line, const char *word) {
  static const char plain[] =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=/.,:@%";
  if (*word && !word[strspn(word, plain)]) {
    fputs(word, line);
    return;
  }
  fputc('\'', line);
  for (; *word; word++) {
    if (*word == '\'') fputs("'\\'", line);
    fputc(*word, line);
  }
  fputc('\'', line);
}

static void print_command(FILE *line) {
  FILE *words = fopen("/proc/self/cmdline", "re");
  if (!words) return;
  char *word = NULL;
  size_t capacity = 0;
  for (bool first = true; getdelim(&word, &capacity, 0, words) > 0; first = false) {
    if (!first) fputc(' ', line);
    print_word(line, word);
  }
  free(word);
  fclose(words);
}

Status *notes_describe_process(Notes *notes) {
  for (size_t i = 0; i < KEPT_VARIABLE_COUNT; i++) {
    char key[64];
    snprintf(key, sizeof key, VARIABLE_PREFIX "%s", kept_variables[i]);
    const char *value = getenv(kept_variables[i]);
    if (value) TRY(notes_set(notes, key, value));
  }
  char *command = NULL;
  size_t size = 0;
  FILE *line = open_memstream(&command, &size);
  if (!line) return status_out_of_memory();
  print_command(line);
  bool written = fclose(line) == 0 && command;
  Status *status = written ? notes_set(notes, "command", command) : status_out_of_memory();
  free(command);
  return status;
}

typedef struct Storing {
  Store *store;
  Status *status;
} Storing;

static void store_text(void *context, void *value) {
  Storing *storing = context;
  const Note *note = value;
  if (!storing->status) storing->status = store_note_text(storing->store, note->key, note->text);
}

static void store_gap(void *context, void *value) {
  Storing *storing = context;
  if (!storing->status) storing->status = store_put_gap(storing->store, &((Gap *)value)->row);
}

Status *notes_store(const Notes *notes, Store *store) {
  Storing storing = {store};
  map_each(&notes->texts, store_text, &storing);
  map_each(&notes->gaps, store_gap, &storing);
  return storing.status;
}
