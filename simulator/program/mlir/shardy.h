// The attributes of the sdy dialect, as tilings. These refuse what is malformed.
#pragma once

#include "simulator/program/mlir/site.h"
#include "simulator/program/sharding/tiling.h"

// One of the module's meshes, and one of a mesh's axes.
const MlirAttribute *shardy_named_mesh(Site *site, MlirAttribute *name);
Cut shardy_find_axis(Site *site, const MlirAttribute *mesh, Bytes name);

// The sharding of an array of `rank`. It lasts.
const Tiling *shardy_tiling(Site *site, MlirAttribute *sharding, int rank);

// Item `index` of a list with a sharding for each of `count` values.
MlirAttribute *shardy_item(Site *site, MlirAttribute *list, int index, int count);

// The manual axes `names` of the mesh of `sharding`. If that is NULL, or has no axes, they belong
// to the first of the module's meshes that has them all.
Tiling shardy_manual_axes(Site *site, MlirAttribute *names, MlirAttribute *sharding);
