/* Work whose result is known, for tests that kill things at random moments.
 *
 * `victim` repeats it until it hears a line; then says how often, and how often wrongly.
 *
 * `victim brood COUNT SEED` kills that many children in the middle of it. For each it says the pid,
 * how many allocations it had finished and begun, and the size of a block that it was resizing. */
#include "ledger.h"

#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define SLOTS 16
#define STEPS 60
#define LONGEST_MICROSECONDS 30000

struct progress {
    volatile long finished, begun, resizing;
};

static uint64_t sum_of(const unsigned char *block, size_t size, uint64_t sum)
{
    for (size_t i = 0; i < size; i += 1 + size / 16)
        sum = sum * 31 + block[i];
    return sum;
}

static int status_of_a_fork(int value)
{
    int status = -1;
    pid_t child = fork();
    if (child == 0)
        _exit(*(volatile char *)memset(malloc(100), value, 100));
    waitpid(child, &status, 0);
    return status;
}

static uint64_t work(struct progress *progress)
{
    unsigned char *blocks[SLOTS] = {0};
    size_t sizes[SLOTS] = {0};
    uint64_t random = 1;
    uint64_t sum = 0;
    for (int step = 0; step < STEPS; step++) {
        size_t slot = next_random(&random, SLOTS);
        size_t size = 1 + next_random(&random, step % 20 ? 2000 : 40 * MIB);
        size_t kept = size < sizes[slot] ? size : sizes[slot];
        progress->resizing = (long)malloc_usable_size(blocks[slot]);
        progress->begun++;
        blocks[slot] = blocks[slot] ? realloc(blocks[slot], size) : calloc(1, size);
        progress->finished++;
        progress->resizing = 0;
        sum = sum_of(blocks[slot], kept, sum);
        sizes[slot] = size < PAGE ? size : PAGE;
        memset(blocks[slot], step, sizes[slot]);
    }
    for (int slot = 0; slot < SLOTS; slot++)
        free(blocks[slot]);
    return sum + status_of_a_fork((int)(sum % 100));
}

static void kill_a_child(struct progress *progress, uint64_t *random)
{
    *progress = (struct progress){0};
    pid_t child = fork();
    if (child == 0)
        for (;;)
            work(progress);
    for (long wanted = (long)next_random(random, STEPS + 1); progress->begun < wanted;)
        usleep(100);
    usleep(next_random(random, LONGEST_MICROSECONDS));
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    say("%d %ld %ld %ld", child, progress->finished, progress->begun, progress->resizing);
}

int main(int argc, char **argv)
{
    struct progress *progress =
        mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (argc == 4) {
        uint64_t random = strtoull(argv[3], NULL, 10);
        for (long count = strtol(argv[2], NULL, 10); count--;)
            kill_a_child(progress, &random);
        return 0;
    }
    uint64_t expected = work(progress);
    long rounds = 0;
    long wrong = 0;
    say("ready");
    for (char line[8];; hear(line, sizeof(line)), say("%ld %ld", rounds, wrong)) {
        do {
            wrong += work(progress) != expected;
            rounds++;
        } while (!poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 30));
    }
}
