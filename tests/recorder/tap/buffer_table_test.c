// The table of buffers, against a plain array.
#include "recorder/tap/buffer_table.h"

#include <criterion/criterion.h>

#include "tests/support/random.h"

enum { ADDRESS_COUNT = 700 };

Test(buffer_table, agrees_with_an_array_through_random_changes) {
  static char memory[ADDRESS_COUNT][48];
  struct TappedClient *clients[] = {(void *)memory[0], (void *)memory[1]};
  int64_t handles[ADDRESS_COUNT] = {0};
  BufferTable table = {0};
  Random random = {1};
  for (int64_t step = 1; step <= 20000; step++) {
    int64_t i = random_between(&random, 0, ADDRESS_COUNT - 1);
    PJRT_Buffer *address = (PJRT_Buffer *)memory[i];
    TappedBuffer *found = buffer_table_find(&table, address);
    cr_assert_eq(found ? found->handle : 0, handles[i]);
    int64_t handle = handles[i];
    if (found && random_between(&random, 0, 2)) {
      buffer_table_remove(&table, found);
      handles[i] = 0;
    } else {
      cr_assert(buffer_table_put(&table, (TappedBuffer){address, clients[i % 2], step}));
      handle = handles[i] = step;
    }
    if (step % 50 == 0) {
      found = buffer_table_find_handle(&table, handle);
      cr_assert_eq(found ? found->address : NULL, handles[i] ? address : NULL);
    }
    if (step % 1000 == 0) buffer_table_remove_client(&table, clients[0]);
    for (int even = 0; step % 1000 == 0 && even < ADDRESS_COUNT; even += 2) {
      handles[even] = 0;
    }
  }
  buffer_table_destroy(&table);
}
