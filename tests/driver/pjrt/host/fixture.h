// A session on a pjrt:// driver, and arrays of f32[2,3] in it.
#pragma once

#include "tests/driver/pjrt/programs.h"
#include "tests/support/assertions.h"
#include "tests/support/builder.h"
#include "tests/support/session.h"

extern Session *session;

// $TPURR_TEST_PLUGIN, or else our own.
const char *plugin_path(void);

// Opens "pjrt://PATH?OPTIONS". The second also starts the session, which stop() ends.
MUST_USE Status *open_plugin(const char *path, const char *options, Driver **driver);
void start_on(const char *path, const char *options);
void start(void);
void stop(void);

// These use stream 0, and wait for nothing but the download that they check.
int64_t put(int core, const float *values);
void assert_download(int64_t handle, const float *values);

// A program of programs.h, with all that XLA insists on. It lives in test_arena().
Bytes complete_module(const PJRT_Program *program);

// An entry that compiles a program of programs.h.
RequestEntry *entry_compile_module(Session *on, const PJRT_Program *program, int replicas);

// What "pair" makes of these.
extern const float twos_and_threes[6], sums[6], products[6];
