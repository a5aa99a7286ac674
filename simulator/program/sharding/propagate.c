// Spreads cuts along links, with Shardy's priorities and its way of settling conflicts.
//
// A slot only ever gains cuts, and has room for few, so the work is linear in the links.
#include <stdlib.h>

#include "simulator/program/sharding/graph.h"

// Each round lets more links take part, and runs until nothing changes.
typedef enum Round {
  ROUND_SOLE_USES,  // Links that only hand on arrays, which nothing else uses.
  ROUND_HANDING_ON,
  ROUND_LOCAL,  // Factors that need no communication. Broadcasts only go backwards.
  ROUND_ALL_FACTORS,
  ROUND_EVERYTHING,
  ROUND_COUNT,
} Round;

typedef enum Flow { FLOW_NONE, FLOW_FORWARDS, FLOW_BACKWARDS, FLOW_BOTH } Flow;

// The cuts of one factor, from major to minor.
typedef struct Path {
  Cut cuts[TILING_MAX_CUTS];
  int count;
  bool may_grow;
} Path;

// How a link would like a factor cut, and what ranks that against its other wishes.
typedef struct Wish {
  const Factor *factor;
  Path path;
  int64_t source_size;  // Of the largest member that is already cut so.
  int tile_count;       // Counts only for element-wise ops.
  int source;
} Wish;

typedef struct Solver {
  Graph *graph;
  Round round;
  Link **stack;
  int depth;
  Wish *wishes;
} Solver;

static bool shares_operand(const Link *link) {
  for (int i = 0; i < link->operand_count; i++) {
    if (link->members[i]->use_count > 1 && link->members[i]->shape.rank > 0) return true;
  }
  return false;
}

static Flow flow_of(const Link *link, Round round) {
  if (link->kind == LINK_RETURN || round == ROUND_EVERYTHING) return FLOW_BOTH;
  if (round >= ROUND_LOCAL) return link->kind == LINK_BROADCAST ? FLOW_BACKWARDS : FLOW_BOTH;
  if (link->kind == LINK_OTHER || link->kind == LINK_BROADCAST) return FLOW_NONE;
  if (round == ROUND_SOLE_USES && shares_operand(link)) return FLOW_NONE;
  return link->kind == LINK_SLICING ? FLOW_FORWARDS : FLOW_BOTH;
}

static bool has_room(const Term *term, int64_t tile_count) {
  return term->size == 0 || term->size % tile_count == 0;
}

// The cuts that fall in a term. It has none unless the parts before it are cut all the way.
static Path project(const Link *link, const Term *term) {
  const Tiling *tiling = &link->members[term->member]->tiling;
  Path path = {.may_grow = set_has(tiling->open, term->dimension)};
  int64_t before = 1;
  int64_t within = 1;
  for (const Cut *cut = tiling->cuts; cut < tiling->cuts + tiling->count; cut++) {
    if (cut->dimension != term->dimension) continue;
    if (before < term->major) {
      before *= cut->size;
    } else if (before == term->major && has_room(term, within *= cut->size)) {
      path.cuts[path.count++] = *cut;
    } else {
      path.may_grow = false;
      break;
    }
  }
  path.may_grow &= before == term->major;
  return path;
}

static int common_prefix(const Path *a, const Path *b) {
  int count = 0;
  while (count < a->count && count < b->count && cut_same_digit(a->cuts[count], b->cuts[count])) {
    count++;
  }
  return count;
}

static int path_tile_count(const Path *path) {
  int count = 1;
  for (int i = 0; i < path->count; i++) {
    count *= path->cuts[i].size;
  }
  return count;
}

static bool is_operand(const Link *link, const Term *term) {
  return term->member < link->operand_count;
}

// Lengthens `wanted` by the terms on one side, and shortens it to where any two of them part.
static void merge_side(const Link *link, const Factor *factor, bool operands, Path *wanted) {
  for (const Term *term = factor->terms; term < factor->terms + factor->term_count; term++) {
    if (is_operand(link, term) != operands) continue;
    Path path = project(link, term);
    int common = common_prefix(wanted, &path);
    if (common < wanted->count && common < path.count) {
      wanted->count = common;
      wanted->may_grow = false;
    } else if (wanted->may_grow && path.count > wanted->count) {
      *wanted = path;
      wanted->may_grow = true;
    }
  }
}

static Wish make_wish(const Link *link, const Factor *factor, Flow flow) {
  Wish wish = {factor, {.may_grow = true}, .source_size = -1};
  merge_side(link, factor, flow != FLOW_BACKWARDS, &wish.path);
  wish.path.may_grow &= flow == FLOW_BOTH;
  merge_side(link, factor, flow == FLOW_BACKWARDS, &wish.path);
  if (wish.path.count == 0) return wish;
  if (link->kind == LINK_ELEMENTWISE) wish.tile_count = path_tile_count(&wish.path);
  for (const Term *term = factor->terms; term < factor->terms + factor->term_count; term++) {
    Path path = project(link, term);
    int64_t size = shape_elements(link->members[term->member]->shape);
    if (common_prefix(&wish.path, &path) < wish.path.count || size < wish.source_size) continue;
    if (size > wish.source_size || term->member < wish.source) wish.source = term->member;
    wish.source_size = size;
  }
  return wish;
}

static int compare_wishes(const void *left, const void *right) {
  const Wish *a = left;
  const Wish *b = right;
  if (a->source_size != b->source_size) return a->source_size > b->source_size ? -1 : 1;
  if (a->tile_count != b->tile_count) return b->tile_count - a->tile_count;
  if (a->source != b->source) return a->source - b->source;
  return (int)(a->factor - b->factor);
}

static void enqueue(Solver *solver, Link *link) {
  if (link->queued || link->kind == LINK_RETURN) return;
  link->queued = true;
  solver->stack[solver->depth++] = link;
}

// Gives a term as much of `wanted` as its array has digits free for.
static void grant(Solver *solver, const Link *link, const Term *term, const Path *wanted,
                  const int64_t *order) {
  Slot *slot = link->members[term->member];
  Path path = project(link, term);
  if (!path.may_grow || common_prefix(&path, wanted) < path.count) return;
  int before = slot->tiling.count;
  int64_t tile_count = path_tile_count(&path);
  for (int i = path.count; i < wanted->count; i++) {
    Cut cut = wanted->cuts[i];
    if (tiling_overlaps(&slot->tiling, cut) || !has_room(term, tile_count *= cut.size)) break;
    cut.dimension = (int8_t)term->dimension;
    slot->tiling.cuts[slot->tiling.count++] = cut;
    slot->tiling.order = order;
  }
  for (int i = 0; slot->tiling.count > before && i < slot->link_count; i++) {
    if (slot->links[i] != link) enqueue(solver, slot->links[i]);
  }
}

// The first member that is cut. NULL if there is none, or if they order the devices differently.
static const Tiling *find_model(const Solver *solver, const Link *link) {
  const Tiling *model = NULL;
  for (int i = 0; i < link->member_count; i++) {
    const Tiling *tiling = &link->members[i]->tiling;
    if (tiling->count == 0) continue;
    if (!model) model = tiling;
    if (!tiling_same_order(model, tiling, solver->graph->device_count)) return NULL;
  }
  return model;
}

static void grant_side(Solver *solver, const Link *link, Wish *wish, bool operands,
                       const int64_t *order) {
  const Factor *factor = wish->factor;
  // Cutting the operand of an element-wise op further than its result would only add traffic.
  if (operands && link->kind == LINK_ELEMENTWISE) {
    Path result = project(link, &factor->terms[factor->term_count - 1]);
    if (common_prefix(&result, &wish->path) == result.count) wish->path.count = result.count;
  }
  for (const Term *term = factor->terms; term < factor->terms + factor->term_count; term++) {
    if (is_operand(link, term) == operands) grant(solver, link, term, &wish->path, order);
  }
}

static void apply(Solver *solver, const Link *link) {
  Flow flow = flow_of(link, solver->round);
  const Tiling *model = flow == FLOW_NONE ? NULL : find_model(solver, link);
  if (!model) return;
  int count = 0;
  for (const Factor *factor = link->factors; factor < link->factors + link->factor_count;
       factor++) {
    if (factor->communicates && solver->round < ROUND_ALL_FACTORS) continue;
    solver->wishes[count] = make_wish(link, factor, flow);
    count += solver->wishes[count].path.count > 0;
  }
  qsort(solver->wishes, count, sizeof(Wish), compare_wishes);
  for (int operands = 0; operands < 2; operands++) {
    for (int i = 0; i < count; i++) {
      grant_side(solver, link, &solver->wishes[i], operands, model->order);
    }
  }
}

static void apply_returns(Solver *solver) {
  for (int i = 0; i < solver->graph->link_count; i++) {
    if (solver->graph->links[i]->kind == LINK_RETURN) apply(solver, solver->graph->links[i]);
  }
}

void graph_propagate(Graph *graph) {
  Solver solver = {
      .graph = graph,
      .stack = ARENA_ARRAY(graph->arena, Link *, graph->link_count),
      .wishes = ARENA_ARRAY(graph->arena, Wish, graph->most_factors),
  };
  for (; solver.round < ROUND_COUNT; solver.round++) {
    for (int i = graph->link_count - 1; i >= 0; i--) {
      enqueue(&solver, graph->links[i]);
    }
    apply_returns(&solver);
    while (solver.depth > 0) {
      Link *link = solver.stack[--solver.depth];
      link->queued = false;
      apply(&solver, link);
    }
    apply_returns(&solver);
    // The next round starts again from the top.
    while (solver.depth > 0) {
      solver.stack[--solver.depth]->queued = false;
    }
  }
}
