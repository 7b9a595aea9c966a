/* Eight threads allocate, resize and free one another's blocks. */
#include "ledger.h"

#include <fcntl.h>
#include <pthread.h>

#define THREADS 8
#define SLOTS 512

struct shared {
    pthread_barrier_t barrier;
    size_t *slots[SLOTS]; /* each block starts with its size */
    long operations;
};

struct worker {
    struct shared *shared;
    struct ledger ledger;
    uint64_t random;
};

static void discard(struct ledger *ledger, size_t *block)
{
    if (!block)
        return;
    lost(ledger, *block);
    free(block);
}

static void operate(struct worker *worker)
{
    size_t **slot = &worker->shared->slots[next_random(&worker->random, SLOTS)];
    size_t *block = __atomic_exchange_n(slot, NULL, __ATOMIC_ACQ_REL);
    size_t size =
        8 + next_random(&worker->random, next_random(&worker->random, 200) ? 2000 : 400000);
    if (block && next_random(&worker->random, 2)) {
        discard(&worker->ledger, block);
        return;
    }
    if (block)
        lost(&worker->ledger, *block);
    block = gained(&worker->ledger, block ? realloc(block, size) : malloc(size), size);
    *block = size;
    discard(&worker->ledger, __atomic_exchange_n(slot, block, __ATOMIC_ACQ_REL));
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    pthread_barrier_wait(&worker->shared->barrier);
    for (long i = 0; i < worker->shared->operations / THREADS; i++)
        operate(worker);
    pthread_barrier_wait(&worker->shared->barrier);
    pause();
    return NULL;
}

int main(int argc, char **argv)
{
    struct shared shared = {.operations = argc > 1 ? strtol(argv[1], NULL, 10) : 100000};
    struct worker workers[THREADS];
    struct ledger sum = {0};
    pthread_barrier_init(&shared.barrier, NULL, THREADS + 1);
    for (int i = 0; i < THREADS; i++) {
        pthread_t thread;
        if (argc > 2) /* ids that are equal in their low bits, to collide in the tracker's tables */
            dprintf(open("/proc/sys/kernel/ns_last_pid", O_WRONLY), "%d",
                    5000 + i % 4 * 8192 + i / 4);
        workers[i] = (struct worker){.shared = &shared, .random = i + 1};
        REQUIRE(pthread_create(&thread, NULL, work, &workers[i]) == 0);
    }
    pause_at("ready");
    pthread_barrier_wait(&shared.barrier);
    pthread_barrier_wait(&shared.barrier);
    for (int i = 0; i < THREADS; i++) {
        sum.bytes += workers[i].ledger.bytes;
        sum.blocks += workers[i].ledger.blocks;
        sum.allocations += workers[i].ledger.allocations;
        sum.frees += workers[i].ledger.frees;
    }
    show(&sum);
    return 0;
}
