/* Leaks from stacks of every awkward kind; the size of a block tells which. */
#include "witness.h"

#include <alloca.h>
#include <pthread.h>
#include <signal.h>

static inline __attribute__((always_inline)) void inlined_leak(void)
{
    WITNESSED(malloc(10001), 10001);
}

static OWN_FRAME void plain(void)
{
    inlined_leak();
}

static OWN_FRAME int compare(const void *a, const void *b)
{
    WITNESSED(malloc(10002), 10002);
    return *(const int *)a - *(const int *)b;
}

static OWN_FRAME void through_libc(void)
{
    int pair[] = {2, 1};
    qsort(pair, 2, sizeof(*pair), compare);
}

static OWN_FRAME void on_signal(int signal)
{
    (void)signal;
    WITNESSED(malloc(10003), 10003);
}

static OWN_FRAME void on_other_stack(int signal)
{
    (void)signal;
    WITNESSED(malloc(10004), 10004);
}

static OWN_FRAME void through_signal(int signal, void (*handler)(int), int flags)
{
    sigaction(signal, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
    raise(signal);
}

static OWN_FRAME void with_alloca(size_t room)
{
    memset(alloca(room), 0, room);
    WITNESSED(malloc(10005), 10005);
}

static OWN_FRAME void realigned(size_t room, long a, long b, long c, long d, long e, long on_stack)
{
    _Alignas(256) char aligned[256];
    memset(aligned, (int)(a + b + c + d + e), sizeof(aligned));
    memcpy(alloca(room), aligned, on_stack);
    WITNESSED(malloc(10006), 10006);
}

static OWN_FRAME void recurse(int depth, size_t size) // NOLINT(misc-no-recursion)
{
    if (depth)
        recurse(depth - 1, size);
    else
        WITNESSED(malloc(size), size);
}

static OWN_FRAME void *in_thread(void *unused)
{
    WITNESSED(malloc(10009), 10009);
    return unused;
}

static OWN_FRAME void served_by_mmap(void)
{
    WITNESSED(malloc(40 * MIB), 40 * MIB);
}

static OWN_FRAME void through_plugin(const char *path)
{
    void *plugin = dlopen(path, RTLD_NOW);
    REQUIRE(plugin);
    ((void (*)(void))dlsym(plugin, "run_plugin"))();
    dlclose(plugin);
}

static OWN_FRAME void leak_every_way(int round)
{
    pthread_t thread;
    plain();
    through_libc();
    through_signal(SIGUSR1, on_signal, 0);
    through_signal(SIGUSR2, on_other_stack, SA_ONSTACK);
    with_alloca(100 + 3000 * round);
    realigned(100 + 700 * round, 1, 2, 3, 4, 5, 6);
    recurse(100, 10007);
    recurse(200, 10008);
    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_join(thread, NULL);
    served_by_mmap();
}

/* The first round is unwound from copies, and the later ones in the kernel. */
int main(int argc, char **argv)
{
    static char other_stack[1 << 16];
    void *frame;
    backtrace(&frame, 1); /* loads libgcc */
    sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof(other_stack)}, NULL);
    for (volatile int round = 0; round < 3; round++) {
        leak_every_way(round);
        pause_at("round");
    }
    for (int i = 1; i < argc; i++) {
        through_plugin(argv[i]);
        pause_at("round");
    }
    return 0;
}
