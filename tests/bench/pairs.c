/* pairs DEPTH: for each line of input, times malloc/free pairs made with DEPTH frames on the stack.
 * Answers with the CPU time of a pair in ns, and how many pairs it has made in all. */
#include "../programs/ledger.h"

#include <execinfo.h>
#include <time.h>

#define PAIRS 5000

struct run {
    long pairs;
    double nanoseconds;
};

static double cpu_time(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static OWN_FRAME void descend(struct run *run, int levels) // NOLINT(misc-no-recursion)
{
    volatile char locals[48];
    locals[0] = 0;
    if (levels > locals[0]) {
        descend(run, levels - 1);
        return;
    }
    double start = cpu_time();
    for (int i = 0; i < PAIRS; i++) {
        void *block = malloc(64);
        free(block);
    }
    run->nanoseconds = (cpu_time() - start) / PAIRS;
    run->pairs += PAIRS;
}

int main(int argc, char **argv)
{
    void *frames[64];
    int outer_frames = backtrace(frames, 64);
    struct run run = {0};
    long depth = argc > 1 ? strtol(argv[1], NULL, 10) : 16;
    pause_at("ready");
    for (char line[16];; hear(line, sizeof(line))) {
        descend(&run, (int)depth - outer_frames - 1);
        say("%f %ld", run.nanoseconds, run.pairs);
    }
}
