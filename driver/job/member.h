// One process's share of a slice, as a driver of its own. docs/reference/jobs.md has the rules.
//
// Its SystemInfo lists the whole slice, with this process's cores as the local ones, and its
// clients may use only those. A launch with a span runs once each process of the span has sent its
// part.
#pragma once

#include "driver/driver.h"
#include "driver/job/peers.h"

// Joins `job` on `slice`, which must outlive the member and which other members may share. It does
// not wait for the others, or use `peers->store`. Destroying the member leaves the job.
MUST_USE Status *member_join(Driver *slice, const char *job, const Peers *peers, Driver **member);

// Leaves the job now: launches that need this process fail, and its own local work goes on. Any
// thread may call it, more than once.
void member_leave(Driver *member);

// Refuses a number of processes that cannot have the same number of the slice's chips each.
MUST_USE Status *member_check_count(const SystemInfo *slice, int count);
