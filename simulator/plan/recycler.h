// Memory for arrays and temporaries, where large blocks are used again. Any thread may call these.
#pragma once

#include <stddef.h>

enum { RECYCLER_ALIGNMENT = 64 };

// An uninitialised, aligned block. NULL without memory.
void *recycler_take(size_t size);

// `block` is not NULL.
void recycler_give_back(void *block);

// Frees the blocks that wait to be used again.
void recycler_empty(void);
