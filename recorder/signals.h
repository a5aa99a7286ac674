// Counts the signals that ask flight recorders for a dump. Any thread may call it.
#pragma once

// Catches `number` from now on, for good. A handler that the program had set still runs.
void signals_watch(int number);

// How many times it has come. 0 for the number 0.
unsigned signals_count(int number);
