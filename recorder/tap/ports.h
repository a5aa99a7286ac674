// The taps of a process, one for each plugin. tpurr_tap() adds to them.
#pragma once

// Completes their traces, as exit() does. Other threads may still be calling the plugins.
void ports_finish(void);
