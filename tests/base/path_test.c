// What a shell would make of a leading tilde.
#include "base/path.h"

#include <criterion/criterion.h>
#include <stdlib.h>

Test(path, only_a_leading_tilde_and_slash_are_the_home_folder) {
  char buffer[PATH_MAX];
  cr_assert_eq(setenv("HOME", "/home/a b", true), 0);
  cr_assert_str_eq(path_expand_home("~/run.trace", buffer), "/home/a b/run.trace");
  cr_assert_str_eq(path_expand_home("~run.trace", buffer), "~run.trace");
  cr_assert_str_eq(path_expand_home("old/~/run.trace", buffer), "old/~/run.trace");
}
