// The array forms and programs that a recording and its client speak of, each worked out once.
//
// What it returns never changes, and lives as long as the glossary. One thread at a time may use
// it. No function needs a guard.
#pragma once

#include "base/map.h"
#include "driver/shape.h"
#include "recorder/reader.h"
#include "replay/answers/identity.h"

// What a buffer's bytes mean.
typedef struct Form {
  Identity identity;  // The same for all forms of no bytes: clients stand in any for a token.
  Shape shape;        // u8[n] if it was allocated by size.
  bool typed;
  const int64_t *strides;  // In elements; NULL if it is row-major.
  size_t size;
  const struct Form *row_major;  // The same without the strides.
} Form;

// Whether a copy between the two, which are of one glossary, changes the order of the bytes.
static inline bool copy_reorders(const Form *target, const Form *source) {
  return target != source && target->size > 0 && (target->strides || source->strides);
}

// The `layout` of each of a program's parameters, or of its results.
typedef struct PortLayouts {
  const char **at;
  int count;  // 0 if none asks for one.
} PortLayouts;

// A program with its compile options.
typedef struct Recipe {
  Identity identity;  // Of what it computes.
  Identity variant;   // That, with its name, donations and memory kinds: what a compile reports.
  const char *name;   // NULL if the program cannot be read.
  int64_t device_count;
  bool calls_host;
  bool is_stateful;  // Two runs on the same inputs may rightly differ.
  bool is_precompiled;
  PortLayouts parameter_layouts;
  PortLayouts result_layouts;
} Recipe;

// A zeroed Glossary is empty and ready. The fields are private.
typedef struct Glossary {
  Arena arena;
  Map forms;
  Map recipes;
} Glossary;

void glossary_destroy(Glossary *glossary);

MUST_USE Status *glossary_array_form(Glossary *glossary, const Xla__ShapeProto *proto,
                                     const Form **form);
MUST_USE Status *glossary_allocated_form(Glossary *glossary, const AllocateRequest *request,
                                         const Form **form);

// If `digest` is not NULL, the request lacks its code, which `trace` has. A program that cannot be
// read is no error.
MUST_USE Status *glossary_recipe(Glossary *glossary, const CompileRequest *request, Trace *trace,
                                 Bytes digest, const Recipe **recipe);
