// A plugin for tests, at $TPURR_MOCK_PLUGIN. MOCK_MAJOR, MOCK_MINOR and MOCK_SIZE set its version
// and the size of its table. It refuses any client option, with a message that spells them all out.
#pragma once

#include "driver/pjrt/abi/api.h"

// Under MOCK_HOLD=1 a launch ends only when the test says so. Launches count from 0.
int mock_launch_count(void);
void mock_end_launch(int index, PJRT_Error_Code code);
