/* A bump allocator that tells nmt-bpf about itself, and keeps its own books. At each step it prints
 * what it holds: the bytes of the arenas tagged "parser" and "scratch". */
#include "ledger.h"
#include "nmt.h"

#include <sys/mman.h>

#define CHUNK_SIZE (64 << 10)

struct chunk {
    struct chunk *previous;
    size_t used;
    char bytes[CHUNK_SIZE];
};

struct pool {
    const char *tag;
    struct chunk *last;
    size_t size;
};

struct request {
    char header[200];
    struct pool pool;
};

OWN_FRAME static void *pool_take(struct pool *pool, size_t size)
{
    if (!pool->last || pool->last->used + size > CHUNK_SIZE) {
        struct chunk *chunk = malloc(sizeof(*chunk));
        REQUIRE(chunk);
        chunk->previous = pool->last;
        chunk->used = 0;
        pool->last = chunk;
        pool->size += sizeof(*chunk);
        nmt_arena_size(pool, pool->tag, pool->size);
    }
    pool->last->used += size;
    return pool->last->bytes + pool->last->used - size;
}

/* Says nothing, so that the tracker must learn of it some other way. */
static void pool_free_chunks(struct pool *pool)
{
    while (pool->last) {
        struct chunk *chunk = pool->last;
        pool->last = chunk->previous;
        free(chunk);
    }
    pool->size = 0;
}

static void fill(struct pool *pool, int objects)
{
    while (objects--)
        memset(pool_take(pool, 1000), 1, 1000);
}

static struct request *new_request(void)
{
    struct request *request = malloc(sizeof(*request));
    REQUIRE(request);
    request->pool = (struct pool){.tag = "parser"};
    return request;
}

static void step(const char *name, size_t parser, size_t scratch)
{
    char line[16];
    say("%s %zu %zu", name, parser, scratch);
    hear(line, sizeof(line));
}

int main(void)
{
    static struct pool in_data = {.tag = "scratch"};
    struct pool on_stack = {.tag = "scratch"};
    struct request *first = new_request();
    struct request *second = new_request();
    struct pool *in_mapping = mmap(0, PAGE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    in_mapping->tag = "scratch";
    fill(&in_data, 100);
    fill(&on_stack, 200);
    fill(in_mapping, 400);
    fill(&first->pool, 800);
    fill(&second->pool, 1600);
    step("everywhere", first->pool.size + second->pool.size,
         in_data.size + on_stack.size + in_mapping->size);

    pool_free_chunks(&on_stack);
    nmt_arena_size(&on_stack, "scratch", 0);
    pool_free_chunks(in_mapping);
    munmap(in_mapping, PAGE);
    pool_free_chunks(&first->pool);
    free(first);
    step("ended-three-ways", second->pool.size, in_data.size);

    nmt_arena_size(&first->pool, "parser", 12345); // NOLINT(clang-analyzer-unix.Malloc): too late
    struct request *third = new_request();
    REQUIRE(third == first);
    pool_free_chunks(&in_data);
    fill(&in_data, 1);
    step("address-reused-and-shrunk", second->pool.size, in_data.size);
}
