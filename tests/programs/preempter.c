/* A real-time thread on each CPU that wakes every half millisecond. For a line, says how often. */
#include "ledger.h"

#include <pthread.h>

static void *keep_waking(void *wakings)
{
    for (;; __atomic_fetch_add((long *)wakings, 1, __ATOMIC_RELAXED))
        usleep(500);
    return NULL;
}

int main(void)
{
    long wakings = 0;
    for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_ONLN); cpu++) {
        pthread_t thread;
        cpu_set_t cpus = {0};
        CPU_SET(cpu, &cpus);
        REQUIRE(pthread_create(&thread, NULL, keep_waking, &wakings) == 0);
        REQUIRE(pthread_setaffinity_np(thread, sizeof(cpus), &cpus) == 0);
        REQUIRE(pthread_setschedparam(thread, SCHED_FIFO, &(struct sched_param){50}) == 0);
    }
    pause_at("ready");
    say("%ld", __atomic_load_n(&wakings, __ATOMIC_RELAXED));
    _exit(EXIT_SUCCESS);
}
