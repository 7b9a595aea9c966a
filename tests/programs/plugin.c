/* Built twice, with other names and frame sizes, to be loaded at the same address in turn. */
#include "witness.h"

static OWN_FRAME void NAME(void)
{
    volatile char room[ROOM];
    room[0] = 0;
    WITNESSED(malloc(ROOM + room[0]), ROOM);
}

void run_plugin(void)
{
    NAME();
    REQUIRE(getpid());
}
