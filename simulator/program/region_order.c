// A depth-first walk over regions.
#include "simulator/program/region_order.h"

#include "base/arithmetic.h"
#include "simulator/program/op_name.h"

typedef struct Visit {
  bool finished;
  int height;  // Of the deepest chain of regions that starts here.
  int position;
} Visit;

typedef struct Walk {
  Arena arena;
  RegionOrder order;
  const Region *main;
  RegionPass *pass;
  void *context;
} Walk;

static Visit *find_visit(const RegionOrder *order, const Region *region) {
  return map_get(order->visits, &region, sizeof region);
}

// Whether `region`, of an op in `holder`, may be entered with `depth` regions around it.
static Status *check_entry(const Walk *walk, const Region *holder, const Region *region,
                           int depth) {
  const Visit *visit = find_visit(&walk->order, region);
  if (visit && !visit->finished) {
    return status_new(STATUS_INVALID_ARGUMENT, "functions must not be recursive");
  }
  if (region->parent && (region->parent != holder || visit)) {
    return status_new(STATUS_INVALID_ARGUMENT, "its region belongs to another op");
  }
  if (depth + (visit ? visit->height : 1) > REGION_MAX_DEPTH) {
    return status_new(STATUS_INVALID_ARGUMENT, "regions and calls are nested more than %d deep",
                      REGION_MAX_DEPTH);
  }
  return NULL;
}

static Status *visit_region(Walk *walk, const Region *region, int depth) {
  RegionOrder *order = &walk->order;
  Visit *visit = ARENA_NEW(&walk->arena, Visit);
  visit->height = 1;
  map_put_guarded(&walk->arena, order->visits, &region, sizeof region, visit);
  for (int i = 0; i < region->op_count; i++) {
    const Op *op = region->ops[i];
    for (int j = 0; j < op->region_count; j++) {
      const Region *inner = op->regions[j];
      TRY(op_blame(op, check_entry(walk, region, inner, depth + 1)));
      if (!find_visit(order, inner)) TRY(visit_region(walk, inner, depth + 1));
      visit->height = max_i64(visit->height, find_visit(order, inner)->height + 1);
    }
  }
  visit->finished = true;
  visit->position = order->count;
  ARENA_APPEND(&walk->arena, order->at, order->count, (Region *)region);
  return NULL;
}

static Status *walk_and_run(void *argument) {
  Walk *walk = argument;
  walk->order.visits = map_in_arena(&walk->arena);
  TRY(visit_region(walk, walk->main, 0));
  return walk->pass(&walk->arena, &walk->order, walk->context);
}

Status *region_pass_run(const Region *main, RegionPass *pass, void *context) {
  Walk walk = {.main = main, .pass = pass, .context = context};
  Status *status = arena_guard(&walk.arena, walk_and_run, &walk);
  arena_release(&walk.arena);
  return status;
}

int region_position(const RegionOrder *order, const Region *region) {
  return find_visit(order, region)->position;
}
