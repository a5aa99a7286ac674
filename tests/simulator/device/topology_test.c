// Slices by name, against the topologies that Google Cloud lists for them.
#include "simulator/device/topology.h"

#include "tests/support/assertions.h"

Test(topology, names_give_bounds_and_device_counts) {
  static const struct {
    const char *name;
    int bounds[3];
    int devices;
  } slices[] = {
      {"", {2, 4, 1}, 8},
      {"v2-8", {2, 2, 1}, 8},
      {"v2-512", {16, 16, 1}, 512},
      {"v3-2048", {32, 32, 1}, 2048},
      {"v4-8", {2, 2, 1}, 4},
      {"v4-32", {2, 2, 4}, 16},
      {"v4-64", {2, 4, 4}, 32},
      {"v4-512", {4, 8, 8}, 256},
      {"v5e-1", {1, 1, 1}, 1},
      {"V5LITEPOD-32", {4, 8, 1}, 32},
      {"v5e-256", {16, 16, 1}, 256},
      {"v5p-256", {4, 4, 8}, 128},
      {"v5p-384", {4, 4, 12}, 192},
      {"v5p-12288", {16, 16, 24}, 6144},
      {"v6e-16", {4, 4, 1}, 16},
      {"tpu7x-16", {2, 2, 2}, 16},
      {"v5e:4x2", {4, 2, 1}, 8},
      {"v4:4x4x16", {4, 4, 16}, 256},
  };
  for (size_t i = 0; i < COUNT_OF(slices); i++) {
    Topology topology;
    ASSERT_OK(topology_parse(slices[i].name, &topology));
    cr_assert_arr_eq(topology.bounds, slices[i].bounds, sizeof topology.bounds, "%s",
                     slices[i].name);
    cr_assert_eq(topology_core_count(&topology), slices[i].devices, "%s", slices[i].name);
  }
}

Test(topology, a_wrong_name_lists_the_right_ones) {
  static const char *const cases[][2] = {
      {"v9-8", "v2, v3, v4, v5e, v5p, v6e, v7x"},
      {"v5e", "v5e-1, v5e-4, v5e-8, v5e-16, v5e-32, v5e-64, v5e-128, v5e-256"},
      {"v5e-2", "sizes of v5e"},
      {"v5e-8x", "sizes of v5e"},
      {"v5e:2x2x2", "sizes of v5e"},
      {"v4-9", "v4-8, v4-16, v4-32, v4-64, and multiples of 128 up to 8192"},
      {"v4-192", "sizes of v4"},
      {"v5p-99999999999999999999", "sizes of v5p"},
  };
  for (size_t i = 0; i < COUNT_OF(cases); i++) {
    ASSERT_FAILS(topology_parse(cases[i][0], &(Topology){0}), STATUS_INVALID_ARGUMENT, cases[i][1]);
  }
}
