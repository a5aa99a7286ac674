// Looks up the axes that shardings name in their meshes.
#include "simulator/program/mlir/shardy.h"

#include <string.h>

// Codes within the dialect.
enum {
  MANUAL_AXES = 0,
  SUB_AXIS = 3,
  AXIS = 4,
  DIMENSION = 5,
  SHARDING = 6,
  SHARDINGS = 7,
  UNREDUCED_SHARDING = 15,
  UNREDUCED_SHARDINGS = 16,
  REDUCING_SHARDING = 17,
};

// A record lists the length of each of its lists among its numbers.
enum { DIMENSION_CLOSED = 1 };
enum { SHARDING_RANK, SHARDING_REPLICATED_COUNT };

static bool is_record(const MlirAttribute *attribute, uint64_t code) {
  return attribute && attribute->dialect == DIALECT_SDY && attribute->code == code &&
         attribute->kind == MLIR_RECORD;
}

static MlirAttribute *expect_record(Site *site, MlirAttribute *attribute, uint64_t code) {
  if (!is_record(attribute, code)) INVALID(site, "a sharding is malformed");
  return attribute;
}

const MlirAttribute *shardy_named_mesh(Site *site, MlirAttribute *name) {
  Bytes key = mlir_expect(site->file, name, MLIR_STRING, "mesh")->bytes;
  const MlirAttribute *mesh = map_get(site->lowering->meshes_by_name, key.data, key.size);
  if (!mesh) INVALID(site, "there is no mesh \"%s\"", mlir_text(site->file, name, "mesh"));
  return mesh;
}

static const MlirAttribute *mesh_of(Site *site, MlirAttribute *sharding) {
  if (is_record(sharding, REDUCING_SHARDING)) {
    scratch_refuse(&site->file->scratch,
                   status_new(STATUS_UNIMPLEMENTED, "unreduced axes can only stand for a sum"));
  }
  if (!is_record(sharding, UNREDUCED_SHARDING)) expect_record(site, sharding, SHARDING);
  MlirAttribute *mesh = mlir_item(site->file, sharding, 0);
  if (mesh->kind == MLIR_MESH) return mesh;
  return shardy_named_mesh(site, mesh->item_count ? mlir_item(site->file, mesh, 0) : mesh);
}

// The axis `name`, with a size of 0 if there is none. `*device_count` is the size of the mesh.
static Cut search_mesh(MlirFile *file, const MlirAttribute *mesh, Bytes name, int *device_count) {
  Cut found = {.opens_axis = true, .closes_axis = true};
  *device_count = 1;
  for (int i = mesh->item_count - 1; i >= 0; i--) {
    const MlirAttribute *axis = mlir_expect(file, mlir_item(file, mesh, i), MLIR_MESH_AXIS, "axes");
    int64_t size = axis->numbers[0];
    if (size < 1 || size > TILING_MAX_DEVICES / *device_count) {
      scratch_refuse(&file->scratch, status_new(STATUS_INVALID_ARGUMENT,
                                                "a mesh cannot have an axis of %" PRId64, size));
    }
    if (axis->bytes.size == name.size && memcmp(axis->bytes.data, name.data, name.size) == 0) {
      found.stride = *device_count;
      found.size = (int)size;
    }
    *device_count *= (int)size;
  }
  return found;
}

Cut shardy_find_axis(Site *site, const MlirAttribute *mesh, Bytes name) {
  int device_count = 0;
  Cut axis = search_mesh(site->file, mesh, name, &device_count);
  if (axis.size == 0) {
    INVALID(site, "the mesh has no axis \"%s\"", bytes_to_text(&site->file->scratch.arena, name));
  }
  if (axis.size > 1 && device_count != site_partition_count(site)) {
    INVALID(site, "a mesh has %d devices, but the program has %d partitions", device_count,
            site_partition_count(site));
  }
  return axis;
}

static void add_axis(Site *site, Tiling *tiling, Cut axis, Bytes name, int dimension) {
  axis.dimension = (int8_t)dimension;
  if (tiling_add_axis(tiling, axis)) return;
  INVALID(site, "a sharding uses axis \"%s\" twice",
          bytes_to_text(&site->file->scratch.arena, name));
}

// A sub-axis is `size` of an axis, after a major part of `before`.
static void add_reference(Site *site, Tiling *tiling, const MlirAttribute *mesh,
                          MlirAttribute *reference, int dimension) {
  Cut axis = shardy_find_axis(site, mesh, expect_record(site, reference, AXIS)->bytes);
  if (reference->item_count) {
    const int64_t *part =
        expect_record(site, mlir_item(site->file, reference, 0), SUB_AXIS)->numbers;
    int64_t before = part[0];
    int64_t size = part[1];
    if (before < 1 || size < 1 || axis.size % before != 0 || axis.size / before % size != 0) {
      INVALID(site, "an axis of %d has no sub-axis (%" PRId64 ")%" PRId64, axis.size, before, size);
    }
    int after = (int)(axis.size / before / size);
    axis = (Cut){axis.stride * after, (int)size, 0, before == 1, after == 1};
  }
  add_axis(site, tiling, axis, reference->bytes, dimension);
}

// A mesh without axes may name one device. Any other may list them all.
static Tiling read_devices(Site *site, const MlirAttribute *mesh) {
  Tiling tiling = {0};
  int count = site_partition_count(site);
  if (mesh->number_count == 1) {
    int64_t device = mesh->numbers[0];
    if (device < 0 || device >= count) {
      INVALID(site, "a mesh names device %" PRId64 " of %d", device, count);
    }
    tiling.device = (int)device;
  } else if (mesh->number_count) {
    if (mesh->number_count != count) {
      INVALID(site, "a mesh lists %d of %d devices", mesh->number_count, count);
    }
    site_check(site, tiling_read_order(site->arena, mesh->numbers, count, &tiling.order));
  }
  return tiling;
}

// The items of a sharding are its mesh, its dimensions, and its replicated and unreduced axes.
static Tiling read_tiling(Site *site, MlirAttribute *sharding, const MlirAttribute *mesh) {
  MlirFile *file = site->file;
  Tiling tiling = read_devices(site, mesh);
  int rank = (int)sharding->numbers[SHARDING_RANK];
  for (int d = 0; d < rank; d++) {
    MlirAttribute *axes = expect_record(site, mlir_item(file, sharding, 1 + d), DIMENSION);
    if (!axes->numbers[DIMENSION_CLOSED]) tiling.open |= UINT64_C(1) << d;
    for (int i = 0; i < axes->item_count; i++) {
      add_reference(site, &tiling, mesh, mlir_item(file, axes, i), d);
    }
  }
  for (int i = 1 + rank; i < sharding->item_count; i++) {
    bool replicated = i - 1 - rank < sharding->numbers[SHARDING_REPLICATED_COUNT];
    add_reference(site, &tiling, mesh, mlir_item(file, sharding, i),
                  replicated ? CUT_REPLICATED : CUT_UNREDUCED);
  }
  return tiling;
}

const Tiling *shardy_tiling(Site *site, MlirAttribute *sharding, int rank) {
  const MlirAttribute *mesh = mesh_of(site, sharding);
  int64_t stated = sharding->numbers[SHARDING_RANK];
  // An array on one device lists no dimensions.
  if (stated != rank && (stated > 0 || mesh->item_count > 0)) {
    INVALID(site, "a sharding has %" PRId64 " dimensions, but its array has %d", stated, rank);
  }
  const Tiling *known = map_get(site->lowering->tilings, &sharding, sizeof sharding);
  if (known) return known;
  Tiling tiling = read_tiling(site, sharding, mesh);
  known = tiling_keep(site->arena, &tiling);
  map_put_guarded(&site->file->scratch.arena, site->lowering->tilings, &sharding, sizeof sharding,
                  (Tiling *)known);
  return known;
}

MlirAttribute *shardy_item(Site *site, MlirAttribute *list, int index, int count) {
  if (!is_record(list, UNREDUCED_SHARDINGS)) expect_record(site, list, SHARDINGS);
  if (list->item_count != count) {
    INVALID(site, "it has %d shardings for %d arrays", list->item_count, count);
  }
  return mlir_item(site->file, list, index);
}

typedef struct MeshSearch {
  MlirFile *file;
  const MlirAttribute *names;
  const MlirAttribute *found;
} MeshSearch;

static Bytes axis_name(MlirFile *file, const MlirAttribute *names, int index) {
  return mlir_expect(file, mlir_item(file, names, index), MLIR_STRING, "manual_axes")->bytes;
}

static void consider_mesh(void *context, void *mesh) {
  MeshSearch *search = context;
  bool fits = !search->found;
  for (int i = 0; fits && i < search->names->item_count; i++) {
    Bytes name = axis_name(search->file, search->names, i);
    fits = search_mesh(search->file, mesh, name, &(int){0}).size > 0;
  }
  if (fits) search->found = mesh;
}

Tiling shardy_manual_axes(Site *site, MlirAttribute *names, MlirAttribute *sharding) {
  MeshSearch search = {site->file, expect_record(site, names, MANUAL_AXES)};
  if (sharding) consider_mesh(&search, (MlirAttribute *)mesh_of(site, sharding));
  map_each(site->lowering->meshes_by_name, consider_mesh, &search);
  if (!search.found) INVALID(site, "no mesh has all of its manual axes");
  Tiling axes = read_devices(site, search.found);
  for (int i = 0; i < names->item_count; i++) {
    Bytes name = axis_name(site->file, names, i);
    add_axis(site, &axes, shardy_find_axis(site, search.found, name), name, CUT_MANUAL);
  }
  return axes;
}
