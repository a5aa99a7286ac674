// What can be loaded as a plugin, and with which options.
#include <stdlib.h>

#include "tests/driver/pjrt/host/fixture.h"
#include "tests/support/traces.h"

TestSuite(loading, .fini = stop, .timeout = 60);

static Status *open_mock(const char *options) {
  return open_plugin(getenv("TPURR_MOCK_PLUGIN"), options, &(Driver *){NULL});
}

Test(loading, what_is_no_plugin_is_refused_by_name) {
  Driver *driver;
  const char *text = source_path("LICENSE");
  ASSERT_FAILS(open_plugin("", "", &driver), STATUS_INVALID_ARGUMENT, "name a plugin");
  ASSERT_FAILS(open_plugin("/absent.so", "", &driver), STATUS_NOT_FOUND, "plugin /absent.so");
  ASSERT_FAILS(open_plugin(text, "", &driver), STATUS_INVALID_ARGUMENT, "LICENSE is not a library");
  ASSERT_FAILS(open_plugin(getenv("TPURR_PLAIN_LIBRARY"), "", &driver), STATUS_INVALID_ARGUMENT,
               "is not a PJRT plugin: it has no GetPjrtApi");
}

Test(loading, unusable_versions_are_refused) {
  ASSERT_FAILS(open_mock("env.MOCK_MAJOR=1"), STATUS_FAILED_PRECONDITION, "has version 1.114");
  ASSERT_FAILS(open_mock("env.MOCK_MAJOR=0&env.MOCK_MINOR=12"), STATUS_FAILED_PRECONDITION,
               "has version 0.12");
  ASSERT_FAILS(open_mock("env.MOCK_SIZE=48"), STATUS_INVALID_ARGUMENT, "no usable table");
}

Test(loading, a_call_past_the_end_of_the_table_is_unimplemented) {
  ASSERT_FAILS(open_mock("env.MOCK_SIZE=120"), STATUS_UNIMPLEMENTED, "no PJRT_Client_Create");
}

static void assert_mock_computes(const char *options) {
  start_on(getenv("TPURR_MOCK_PLUGIN"), options);
  int64_t pair = SUBMIT(0, entry_compile_module, pair_program(), 1);
  int64_t x = put(0, one_to_six);
  int64_t y = put(0, twos_and_threes);
  assert_download(SUBMIT(0, entry_launch, pair, HANDLES(x, y), 2, NULL) + 2, products);
}

Test(loading, an_older_plugin_works) {
  assert_mock_computes("env.MOCK_MINOR=81&env.MOCK_SIZE=984");
}

Test(loading, a_newer_plugin_works) {
  assert_mock_computes("env.MOCK_MINOR=200");
}

Test(loading, client_options_are_typed_by_spelling_and_errors_keep_their_code) {
  ASSERT_FAILS(open_mock("option.a=1&option.a=-7&option.b=0.75&option.c=True&option.d=0,2&"
                         "option.e=3,&option.f=bfc&option.g='12'&option.h=&option.i=1,x"),
               STATUS_PERMISSION_DENIED,
               "a=int -7; b=float 0.75; c=bool 1; d=list 0 2; e=list 3; f=string bfc; "
               "g=string 12; h=string ; i=string 1,x; ");
}

Test(loading, an_unknown_option_is_refused) {
  ASSERT_FAILS(open_mock("threads=2"), STATUS_INVALID_ARGUMENT, "no option \"threads\"");
  ASSERT_FAILS(open_mock("xla.=2"), STATUS_INVALID_ARGUMENT, "no option \"xla.\"");
}

Test(loading, variables_reach_the_plugin_and_cannot_change_afterwards) {
  start_on(getenv("TPURR_LIBRARY"), "env.TPURR_ON=sim://v3-8");
  SystemInfo *info;
  ASSERT_OK(driver_system_info(session->driver, test_arena(), &info));
  cr_assert_str_eq(info->platform_name, "tpu");
  cr_assert_str_eq(info->device_kind, "TPU v3");
  cr_assert_str_eq(info->memory_kind[0], "device");
  cr_assert(info->n_memory_kind == 3 && info->n_stablehlo_version == 3);
  cr_assert(info->n_tpu_chip == 4 && info->n_local_core == 8 && info->host_count == 1);
  const TpuChipInfo *last = info->tpu_chip[3];
  cr_assert(last->chip_coord->x == 1 && last->chip_coord->y == 1 && last->n_core == 2);
  cr_assert(last->core[1]->id == 7 && last->core[1]->core_on_chip_index == 1);
  stop();
  ASSERT_FAILS(open_plugin(getenv("TPURR_LIBRARY"), "", &(Driver *){NULL}),
               STATUS_FAILED_PRECONDITION, "with other env options");
  start_on(getenv("TPURR_LIBRARY"), "env.TPURR_ON=sim://v3-8");
}
