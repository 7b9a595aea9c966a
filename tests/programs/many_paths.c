/* Allocates from 65,536 different stacks, and then leaks from one more. */
#include "ledger.h"

#define DEPTH 16

static void descend(unsigned path, int depth);

static OWN_FRAME void left(unsigned path, int depth) // NOLINT(misc-no-recursion)
{
    descend(path, depth);
}

static OWN_FRAME void right(unsigned path, int depth) // NOLINT(misc-no-recursion)
{
    descend(path, depth);
}

static OWN_FRAME void descend(unsigned path, int depth) // NOLINT(misc-no-recursion)
{
    if (depth == DEPTH)
        REQUIRE(malloc(1));
    else
        (path >> depth & 1 ? right : left)(path, depth + 1);
}

static OWN_FRAME void late_leak(void)
{
    REQUIRE(malloc(123456));
}

int main(void)
{
    for (unsigned path = 0; path < 1U << DEPTH; path++)
        descend(path, 0);
    late_leak();
    return 0;
}
