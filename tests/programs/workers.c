/* Threads that churn, leak and map, and children that fork and exec. Each line of input starts a
 * round, after which it says how many bytes leak_a_little has leaked. */
#include "ledger.h"
#include "nmt.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define THREADS 3
#define STEPS 40
#define LEAK 1000

OWN_FRAME static void leak_a_little(void)
{
    REQUIRE(malloc(LEAK));
}

OWN_FRAME static void *work(void *seed)
{
    uint64_t random = (uintptr_t)seed;
    char *text = NULL;
    char *pages = mmap(NULL, 64 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    nmt_tag_range(pages, 64 * PAGE, "cache");
    for (int i = 0; i < STEPS; i++) {
        REQUIRE(text = realloc(text, 1 + next_random(&random, 200000)));
        free(calloc(1, next_random(&random, 500)));
        leak_a_little();
    }
    nmt_push_tag("session");
    REQUIRE(malloc(77));
    nmt_pop_tag();
    mprotect(pages, 8 * PAGE, PROT_READ | PROT_WRITE);
    pages[0] = 1;
    munmap(pages + 32 * PAGE, 32 * PAGE);
    free(text);
    return NULL;
}

OWN_FRAME static void run_child(const char *program)
{
    if (fork() == 0) {
        leak_blocks(5, 333);
        if (program)
            execl(program, program, NULL);
        _exit(EXIT_SUCCESS);
    }
    wait(NULL);
}

int main(int argc, char **argv)
{
    static char pool;
    long first = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    for (long i = 0; i < first; i++)
        leak_a_little();
    pause_at("ready");
    for (long round = 1;; round++) {
        pthread_t threads[THREADS];
        char line[16];
        for (long i = 0; i < THREADS; i++)
            REQUIRE(pthread_create(&threads[i], NULL, work, (void *)(round * THREADS + i)) == 0);
        for (int i = 0; i < THREADS; i++)
            pthread_join(threads[i], NULL);
        run_child(round % 2 ? NULL : "/usr/bin/true");
        nmt_arena_size(&pool, "pool", round * MIB);
        nmt_counter("rounds", round);
        say("%ld", (first + round * THREADS * STEPS) * LEAK);
        hear(line, sizeof(line));
    }
}
