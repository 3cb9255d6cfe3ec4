/* The values that fill every buffer. They differ by rank and by position, and stay small enough
 * for a float to add exactly. src/verify/expected.rs has their sums in closed form.
 */
#ifndef BUILDHPC_PATTERN_H
#define BUILDHPC_PATTERN_H

#include <stddef.h>
#include <stdint.h>

enum { PERIOD = 1021, RANK_STEP = 3 };

/* What `rank` holds at `position`. */
static inline int64_t pattern(int rank, size_t position)
{
    return (int64_t)(position % PERIOD) + 1 + (int64_t)RANK_STEP * rank;
}

/* The same, added over all ranks. */
static inline int64_t pattern_total(int ranks, size_t position)
{
    return ranks * pattern(0, position) + (int64_t)RANK_STEP * ranks * (ranks - 1) / 2;
}

#endif
