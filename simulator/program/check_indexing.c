// Checks of gather and scatter.
#include "simulator/program/check.h"

// The attributes' names, which differ between the two.
typedef struct IndexingNames {
  const char *window;
  const char *collapsed;
  const char *operand_batching;
  const char *index_batching;
  const char *index_map;
} IndexingNames;

static const IndexingNames gather_names = {
    .window = "offset_dims",
    .collapsed = "collapsed_slice_dims",
    .operand_batching = "operand_batching_dims",
    .index_batching = "start_indices_batching_dims",
    .index_map = "start_index_map",
};

static const IndexingNames scatter_names = {
    .window = "update_window_dims",
    .collapsed = "inserted_window_dims",
    .operand_batching = "input_batching_dims",
    .index_batching = "scatter_indices_batching_dims",
    .index_map = "scatter_dims_to_operand_dims",
};

// What the dimension numbers make of the array of slices: a gather's result or a scatter's updates.
typedef struct Slices {
  DimensionSet dropped;  // The operand's dimensions that windows lack.
  DimensionSet window;   // The dimensions of the slices that run along a window.
  Dims positions;        // The sizes of their other dimensions.
} Slices;

static Status *expect_ascending(const char *what, Ints list) {
  for (int i = 1; i < list.count; i++) {
    REQUIRE(list.at[i - 1] < list.at[i], "%s must be in ascending order", what);
  }
  return NULL;
}

static Status *expect_batching(const Indexing *indexing, const IndexingNames *names, Shape operand,
                               Shape indices) {
  Ints batching = indexing->index_batching_dims;
  TRY(expect_count(names->index_batching, batching.count, indexing->operand_batching_dims.count));
  TRY(claim_dimensions(names->index_batching, batching, indices.rank, &(DimensionSet){0}));
  for (int i = 0; i < batching.count; i++) {
    REQUIRE(batching.at[i] != indexing->index_vector_dim, "%s include index_vector_dim",
            names->index_batching);
    REQUIRE(indices.dims[batching.at[i]] == operand.dims[indexing->operand_batching_dims.at[i]],
            "batching dimension %d differs in size between the operand and the indices", i);
  }
  return NULL;
}

static Status *describe_slices(const Indexing *indexing, const IndexingNames *names, Shape operand,
                               Shape indices, Slices *slices) {
  REQUIRE(type_is(indices.type, CLASS_INTEGER), "indices must be integers");
  int64_t vector = indexing->index_vector_dim;
  TRY(expect_dimension("index_vector_dim", vector, indices.rank + 1));
  bool implicit = vector == indices.rank;
  REQUIRE(indexing->index_map.count == (implicit ? 1 : indices.dims[vector]),
          "%s is not as long as an index vector", names->index_map);
  dims_append_others(&slices->positions, indices, implicit ? 0 : (DimensionSet)1 << vector);

  Ints batching = indexing->operand_batching_dims;
  Ints collapsed = indexing->collapsed_dims;
  TRY(claim_dimensions(names->operand_batching, batching, operand.rank, &slices->dropped));
  TRY(claim_dimensions(names->index_map, indexing->index_map, operand.rank,
                       &(DimensionSet){slices->dropped}));
  TRY(claim_dimensions(names->collapsed, collapsed, operand.rank, &slices->dropped));
  TRY(expect_batching(indexing, names, operand, indices));

  Ints window = indexing->window_dims;
  TRY(expect_count(names->window, window.count, operand.rank - collapsed.count - batching.count));
  int rank = slices->positions.rank + window.count;
  REQUIRE(rank <= SHAPE_MAX_RANK, "the slices would have %d dimensions", rank);
  TRY(claim_dimensions(names->window, window, rank, &slices->window));
  TRY(expect_ascending(names->collapsed, collapsed));
  return expect_ascending(names->window, window);
}

// The dimensions of slices whose windows have the operand's rank and `sizes`.
static Dims lay_out_slices(const Slices *slices, Shape sizes) {
  Dims window = {0};
  dims_append_others(&window, sizes, slices->dropped);
  Dims dims = {.rank = slices->positions.rank + window.rank};
  for (int i = 0, in_window = 0; i < dims.rank; i++) {
    dims.at[i] =
        set_has(slices->window, i) ? window.at[in_window++] : slices->positions.at[i - in_window];
  }
  return dims;
}

Status *check_gather(const Op *op) {
  const Indexing *indexing = &op->attributes.indexing;
  Shape operand = operand_shape(op, 0);
  Slices slices = {0};
  TRY(describe_slices(indexing, &gather_names, operand, operand_shape(op, 1), &slices));
  Ints sizes = indexing->slice_sizes;
  TRY(expect_count("slice_sizes", sizes.count, operand.rank));
  bool empty = false;
  for (int i = 0; i < operand.rank; i++) {
    REQUIRE(sizes.at[i] >= 0 && sizes.at[i] <= operand.dims[i],
            "a slice of %" PRId64 " does not fit in dimension %d", sizes.at[i], i);
    REQUIRE(sizes.at[i] <= 1 || !set_has(slices.dropped, i),
            "dimension %d is collapsed, but its slices have %" PRId64 " elements", i, sizes.at[i]);
    empty |= sizes.at[i] == 0;
  }
  Dims dims = lay_out_slices(&slices, (Shape){.rank = sizes.count, .dims = sizes.at});
  TRY(expect_only_result(op, dims_shape(operand.type, &dims)));
  REQUIRE(!empty || shape_elements(result_shape(op, 0)) == 0,
          "it takes elements from empty slices");
  return NULL;
}

Status *check_scatter(const Op *op) {
  int count = op->operand_count / 2;
  REQUIRE(count > 0 && op->operand_count % 2 == 1,
          "it needs arrays, then indices, then an update for each array");
  TRY(expect_results_and_regions(op, count, 1));
  Shape operand = operand_shape(op, 0);
  Slices slices = {0};
  TRY(describe_slices(&op->attributes.indexing, &scatter_names, operand, operand_shape(op, count),
                      &slices));
  // Windows may be smaller than the operand.
  Dims dims = lay_out_slices(&slices, operand);
  Shape updates = operand_shape(op, count + 1);
  TRY(expect_count("dimensions of the updates", updates.rank, dims.rank));
  for (int i = 0; i < dims.rank; i++) {
    if (!set_has(slices.window, i)) continue;
    REQUIRE(updates.dims[i] <= dims.at[i], "dimension %d of the updates is larger than the array",
            i);
    dims.at[i] = updates.dims[i];
  }
  for (int i = 0; i < count; i++) {
    ElementType type = operand_shape(op, i).type;
    TRY(expect_operand(op, i, shape_with_type(operand, type)));
    TRY(expect_operand(op, count + 1 + i, dims_shape(type, &dims)));
    TRY(expect_result(op, i, operand_shape(op, i)));
  }
  return expect_reducer(op, op->regions[0], count);
}
