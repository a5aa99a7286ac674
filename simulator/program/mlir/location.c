// Searches nested locations, each of them once.
#include "simulator/program/mlir/location.h"

#include <limits.h>

#include "base/arithmetic.h"

enum { LOCATION_MAX_DEPTH = 64 };

static const Location unknown = {0};

static const Location *from_file_line(MlirFile *file, const MlirAttribute *attribute) {
  MlirAttribute *name = mlir_item(file, attribute, 0);
  if (name->kind != MLIR_STRING || !name->bytes.size) return &unknown;
  Location *location = ARENA_NEW(&file->scratch.arena, Location);
  location->file = mlir_text(file, name, "file");
  if (attribute->number_count) location->line = clamp_i64(attribute->numbers[0], 0, INT_MAX);
  return location;
}

static const Location *search(MlirFile *file, MlirAttribute *attribute, int depth) {
  if (attribute->location) return attribute->location;
  attribute->location = &unknown;  // Also ends a cycle.
  if (attribute->kind == MLIR_FILE_LINE) attribute->location = from_file_line(file, attribute);
  if (attribute->kind == MLIR_LOCATIONS && depth < LOCATION_MAX_DEPTH) {
    for (int i = 0; i < attribute->item_count && !attribute->location->file; i++) {
      attribute->location = search(file, mlir_item(file, attribute, i), depth + 1);
    }
  }
  return attribute->location;
}

Location mlir_location(MlirFile *file, int index) {
  return *search(file, mlir_attribute(file, index), 0);
}
