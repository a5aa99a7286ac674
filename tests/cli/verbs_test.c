// The verbs that read traces, through the tpurr command.
#include <fcntl.h>
#include <glob.h>
#include <jansson.h>
#include <spawn.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "api/schemes.h"
#include "driver/grpc/server.h"
#include "recorder/writer.h"
#include "tests/support/traces.h"
#include "tests/support/written.h"

TRACE_SUITE(verbs);

// Runs the command, and returns its stdout and stderr together.
static const char *run(int expected, const char *const *words) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, 1, "output", O_WRONLY | O_CREAT | O_TRUNC, 0600);
  posix_spawn_file_actions_adddup2(&actions, 1, 2);
  const char *command = getenv("TPURR");
  pid_t child = 0;
  int status = -1;
  cr_assert(command && posix_spawn(&child, command, &actions, NULL, (char **)words, environ) == 0);
  posix_spawn_file_actions_destroy(&actions);
  waitpid(child, &status, 0);
  const char *output = (const char *)file_read("output").data;
  cr_assert(WIFEXITED(status) && WEXITSTATUS(status) == expected, "%s %s: status %#x, not %d:\n%s",
            words[1], words[2], status, expected, output);
  return output;
}

#define TPURR(expected, ...) run(expected, (const char *const[]){"tpurr", __VA_ARGS__, NULL})

static json_t *parse(const char *output) {
  json_t *value = json_loads(output, 0, NULL);
  cr_assert(value, "not JSON:\n%s", output);
  return json_keep(value);
}

// Uploads 1, 2, 3... and downloads them, which any back end can replay. Between the two, the
// recorded driver alone adds `error` to the last.
static void record_round_trip(const char *path, float error) {
  float values[TOY_ELEMENTS];
  memcpy(values, toy_input, sizeof values);
  values[TOY_WRONG_ELEMENT] += error;
  Toy toy = {0};
  Driver *inner = toy_open(&toy);
  Driver *shim = NULL;
  ASSERT_OK(shim_create(inner, &(TraceOptions){path}, &shim));
  Session *session = session_open(shim);
  Session *unrecorded = session_open(inner);
  int64_t input = submit_input(session);
  int64_t id = session_submit(unrecorded, 0, entry_upload(session, input, values, sizeof values));
  ASSERT_OK(session_status(unrecorded, id));
  ASSERT_OK(STATUS(0, entry_download, input));
  session_close(unrecorded);
  recording_end(session);
}

Test(verbs, replay_verifies_within_tolerances) {
  record_round_trip("same", 0);
  record_round_trip("altered", 0.5F);
  assert_has(TPURR(0, "replay", "same", "--verify"), "1 of 1 results match");
  TPURR(0, "replay", "altered");
  const char *output = TPURR(1, "replay", "altered", "--verify");
  assert_has(output, "(transfer_from)");
  assert_has(output, "was 6.5 and is now 6: off by 0.5");
  TPURR(0, "replay", "altered", "--verify", "--atol", "0.6");
  TPURR(0, "replay", "altered", "--verify", "--tolerance", "f32=0.1");
  TPURR(1, "replay", "altered", "--verify", "--rtol", "0.1", "--tolerance", "f32=0.01");
  int verified = 1;
  const char *kind = "";
  json_unpack(parse(TPURR(1, "replay", "altered", "--verify", "--json")), "{sb s[{s{ss}}]}",
              "verified", &verified, "runs", "first_finding", "kind", &kind);
  cr_assert(!verified && strcmp(kind, "transfer_from") == 0);
}

Test(verbs, replay_measures_and_compiles_once) {
  const char *path = source_path("traces/legacy-pmap.trace");
  const char *output = TPURR(0, "replay", path, "--warm-up", "1", "--repeat", "2", "--range",
                             "2..3", "--verify", "--json");
  int first_compiles = 0;
  int compiles = -1;
  int runs = 0;
  json_int_t measured = 0;
  json_unpack(parse(output), "{s[{si}] s[{} {si si sI}]}", "warm_ups", "compiles", &first_compiles,
              "runs", "compiles", &compiles, "measured_runs", &runs, "measured_ns", &measured);
  cr_assert(first_compiles > 0 && compiles == 0 && runs == 2 && measured > 0, "%s", output);
  assert_has(TPURR(2, "replay", path, "--range", "absent:1.."), "0 runs of absent");
  static const char *const ranges[] = {"", "3", "0..2", "3..2", "1..0", "..2", "1..2x", "a:"};
  for (size_t i = 0; i < COUNT_OF(ranges); i++) {
    assert_has(TPURR(2, "replay", path, "--range", ranges[i]), "expected [PROGRAM:]FIRST");
  }
  assert_has(TPURR(2, "replay", path, "--pace", "slow"), "full or recorded");
}

Test(verbs, replay_does_not_check_what_was_not_computed) {
  const char *path = source_path("traces/legacy-mlp.trace");
  const char *output = TPURR(3, "replay", path, "--verify", "--on", "sim://?compute=none");
  assert_has(output, "a back end did not compute them");
}

Test(verbs, replay_can_ask_for_every_bit) {
  record_round_trip("same", 0);
  record_round_trip("near", 1e-6F);
  assert_has(TPURR(0, "replay", "same", "--verify", "--bit-for-bit"), "bit for bit");
  TPURR(0, "replay", "near", "--verify");
  assert_has(TPURR(1, "replay", "near", "--verify", "--bit-for-bit"), "the bits must match");
  TPURR(2, "replay", "same", "--bit-for-bit");
  TPURR(2, "replay", "same", "--verify", "--bit-for-bit", "--atol", "1");
}

Test(verbs, replay_says_what_the_trace_lacks) {
  Writer *writer = NULL;
  ASSERT_OK(writer_create(&(TraceOptions){"gaps"}, &writer));
  writer_gap(writer, "a buffer came from elsewhere");
  writer_note(writer, VARIABLE_PREFIX "XLA_FLAGS", "--fast");
  writer_destroy(writer);
  const char *output = TPURR(0, "replay", "gaps");
  assert_has(output, "a buffer came from elsewhere");
  assert_has(output, "from the trace: XLA_FLAGS=--fast");

  Driver *shim = NULL;
  Toy toy = {0};
  ASSERT_OK(shim_create(toy_open(&toy), &(TraceOptions){TRACE, .capture = {PAYLOADS_HASH}}, &shim));
  Session *session = session_open(shim);
  int64_t input = submit_input(session);
  ASSERT_OK(STATUS(0, entry_download, input));
  recording_end(session);
  assert_has(TPURR(0, "replay", TRACE), "inputs made up");
  assert_has(TPURR(3, "replay", TRACE, "--verify"), "may stem from made-up inputs: 1");
}

Test(verbs, replay_says_when_there_is_nothing_to_verify) {
  Session *session = recording_start(TRACE, &(Toy){0});
  submit_input(session);
  recording_end(session);
  TPURR(0, "replay", TRACE);
  assert_has(TPURR(3, "replay", TRACE, "--verify"), "nothing was verified");
}

Test(verbs, replay_records_without_overwriting) {
  record_round_trip("in", 0);
  TPURR(0, "replay", "in", "--repeat", "3", "-o", TRACE);
  assert_has(TPURR(2, "replay", "in", "-o", TRACE), "--force");
  assert_has(TPURR(2, "replay", TRACE, "-o", "./test.trace", "--force"), "also the output");
  TPURR(2, "replay", "absent", "-o", TRACE, "--force");
  assert_has(TPURR(0, "replay", TRACE, "--verify"), "3 of 3 results");
  TPURR(0, "replay", "in", "-o", TRACE, "--force");
  ASSERT_SQL("SELECT count(*) FROM entries", "3");
}

Test(verbs, bad_input_is_refused_by_name) {
  record_round_trip(TRACE, 0);
  file_write("notes.txt", (Bytes){(const uint8_t *)"notes", 5});
  file_write("newer", file_read(TRACE));
  sql("newer", "PRAGMA user_version = 9");
  static const char *const verbs[] = {"info", "check", "replay"};
  for (size_t i = 0; i < COUNT_OF(verbs); i++) {
    assert_has(TPURR(2, verbs[i], "notes.txt"), "notes.txt: not a tpurr trace");
    assert_has(TPURR(2, verbs[i], "newer"), "newer: it is in trace format 9");
  }
  assert_has(TPURR(2, "compare", TRACE, "notes.txt"), "notes.txt: not a tpurr trace");
  TPURR(2, "compare", TRACE, TRACE, "--threshold", "-1");
  TPURR(2, "replay", TRACE, "--repeat", "0");
  TPURR(2, "replay", TRACE, "--rtol", "1");
  TPURR(2, "replay", TRACE, "--verify", "--atol", "nan");
  TPURR(2, "replay", TRACE, "--on", "none://");
}

Test(verbs, damage_is_a_finding) {
  record_round_trip(TRACE, 0);
  assert_has(TPURR(0, "check", TRACE), "sound, complete, 3 entries");
  sql(TRACE, "UPDATE entries SET response = replace(response, x'40', x'41')");
  assert_has(TPURR(1, "check", TRACE), "fails its checksum");
  cr_assert(json_is_false(json_object_get(parse(TPURR(1, "check", TRACE, "--json")), "sound")));
  assert_has(TPURR(1, "replay", TRACE, "--verify"), "damaged");
  TPURR(1, "info", TRACE);
}

Test(verbs, info_adds_up_a_folder_with_programs_that_it_cannot_read) {
  cr_assert_eq(mkdir("job", 0700), 0);
  record_steps("job/a\xff.trace", &(Toy){0}, "text", 2);
  record_steps("job/b", &(Toy){0}, "text", 3);
  int complete = 0;
  int executes = 0;
  int frees = 0;
  int executions = 0;
  const char *name = "";
  cr_assert_eq(json_unpack(parse(TPURR(0, "info", "job", "--json")), "{sb s{si si} s[{ss si}!]}",
                           "complete", &complete, "ops", "execute", &executes, "dealloc", &frees,
                           "programs", "name", &name, "executions", &executions),
               0);
  cr_assert(complete && executes == 5 && frees == 10 && executions == 5);
  assert_has(TPURR(0, "info", "job"), name);
  assert_has(TPURR(0, "info", "job/b", "--messages"), "\"method\": \"StreamExecute\"");
  assert_has(TPURR(0, "check", "job"), "job/b: sound");
}

Test(verbs, shipped_traces_verify_on_the_simulator_and_through_grpc) {
  glob_t traces;
  cr_assert_eq(glob(source_path("traces/*.trace"), 0, NULL, &traces), 0);
  Driver *driver = NULL;
  Server *server = NULL;
  ASSERT_OK(driver_open("sim://", &driver));
  ASSERT_OK(server_create(&(ServerOptions){"127.0.0.1:0"}, &server));
  ASSERT_OK(server_start(server, driver));
  const char *remote = arena_printf(test_arena(), "grpc://%s", server_address(server));
  for (size_t i = 0; i < traces.gl_pathc; i++) {
    const char *path = traces.gl_pathv[i];
    assert_has(TPURR(0, "check", path), "sound, complete");
    const char *output = TPURR(0, "replay", path, "--verify");
    cr_assert_null(strstr(output, "unknown type"), "%s", output);
    TPURR(0, "replay", path, "--verify", "--on", remote);
    cr_assert_null(strstr(TPURR(0, "info", path), "cannot read"));
  }
  server_destroy(server);
  driver_destroy(driver);
  globfree(&traces);
}
