/* Carves blocks out of one chunk from malloc; the first has the chunk's own address. */
#include "ledger.h"

struct pool {
    char *next;
    long returned;
};

OWN_FRAME void *pool_get(struct pool *pool, size_t size)
{
    pool->next += size;
    return pool->next - size;
}

OWN_FRAME void pool_put(struct pool *pool, void *block)
{
    pool->returned += block != NULL;
}

static OWN_FRAME void use_pool(struct pool *pool)
{
    for (int i = 0; i < 100; i++) {
        void *block = pool_get(pool, 48);
        if (i % 4 == 0)
            pool_put(pool, block);
    }
}

int main(void)
{
    use_pool(&(struct pool){.next = malloc(MIB)});
    return 0;
}
