// A PJRT host whose plugin is ours, on sim://, behind the tap.
#pragma once

#include "recorder/tap/entry.h"
#include "tests/driver/pjrt/programs.h"
#include "tests/support/traces.h"

// Points `host` at the tapped table of `plugin`, and creates a client. The tap records to TRACE.
void tapped_start(GetApi *plugin);

// Destroys the client, and completes the traces.
void tapped_stop(void);

// `tpurr check` passes the trace, and `tpurr replay --verify` gets every recorded answer again.
void assert_verifies(const char *trace);

// The kinds of the entries in order, and the gaps' counts and reasons.
#define ASSERT_KINDS(kinds) ASSERT_SQL("SELECT kind FROM entries ORDER BY seq", kinds)
#define ASSERT_NO_GAPS() ASSERT_SQL("SELECT reason FROM gaps", "")
#define ASSERT_GAP(count, words) \
  ASSERT_SQL("SELECT count, reason LIKE '%" words "%' FROM gaps", #count "|1")

// The request of the `n`th entry of a kind, from 0, in test_arena().
const RequestEntry *recorded_request(const char *kind, int n);

// Our plugin with more slots: transfer managers, alias and error buffers, bitcasts and donation
// with a dependency. Their buffers all hold one_to_six, whatever the host supplies.
const PJRT_Api *rich_plugin(void);
