/* A slow leak among things that only look like one. */
#include "ledger.h"

#define OPERATIONS 100000
#define LEAK_SIZE 100
#define LEAKED_BYTES (OPERATIONS / 1000 * LEAK_SIZE)
#define CACHE_ENTRIES 1000
#define WINDOW 64

static OWN_FRAME void start_up(void)
{
    leak_blocks(50, 100000);
}

/* Full, it is a hundred times the leak. It evicts at random, so entries of every age are live. */
static OWN_FRAME void cache_put(void **entry)
{
    free(*entry);
    *entry = malloc(100 * LEAKED_BYTES / CACHE_ENTRIES);
}

static OWN_FRAME void churn(void **slot, size_t size)
{
    free(*slot);
    *slot = malloc(size);
}

static OWN_FRAME void slow_leak(void)
{
    REQUIRE(malloc(LEAK_SIZE));
}

int main(void)
{
    void *cache[CACHE_ENTRIES] = {0};
    void *window[WINDOW] = {0};
    uint64_t random = 1;
    start_up();
    for (int i = 0; i < OPERATIONS; i++) {
        churn(&window[i % WINDOW], 16 + next_random(&random, 1000));
        if (i % 20 == 0)
            cache_put(&cache[i / 20 < CACHE_ENTRIES ? (size_t)i / 20
                                                    : next_random(&random, CACHE_ENTRIES)]);
        if (i % 1000 == 0)
            slow_leak();
    }
    return 0;
}
