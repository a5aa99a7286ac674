// Catches what a report writes.
#pragma once

#include <jansson.h>
#include <stdio.h>

// The text that `statement` writes to `stream`, in test_arena().
#define WRITTEN(statement)          \
  ({                                \
    FILE *stream = written_start(); \
    statement;                      \
    written_finish(stream);         \
  })
FILE *written_start(void);
const char *written_finish(FILE *stream);

// Takes `value`, which then lives as long as test_arena().
json_t *json_keep(json_t *value);

size_t count_of(const char *text, const char *words);
void assert_has(const char *text, const char *words);
