/* Preloaded into the tracker, it fails one allocation: the first from the STARVE-th call path that
 * allocates. It says "starved" on standard error when it does. */
#include <errno.h>
#include <execinfo.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#define DEPTH 7
#define PLACES (1 << 16)

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);

static bool seen[PLACES];
static long paths_left;
static pid_t process;

__attribute__((constructor)) static void begin(void)
{
    backtrace(&(void *){NULL}, 1); /* its first call allocates */
    process = getpid();
    paths_left = strtol(getenv("STARVE") ?: "0", NULL, 10);
    unsetenv("LD_PRELOAD");
}

static bool is_starved(void)
{
    void *frames[DEPTH];
    uint64_t hash = 0;
    if (paths_left <= 0 || getpid() != process)
        return false;
    for (int depth = backtrace(frames, DEPTH); depth--;) /* as it is wherever a file is loaded */
        hash = (hash + (uintptr_t)frames[depth] % 4096) * 0x9e3779b97f4a7c15;
    if (__atomic_exchange_n(&seen[hash >> 48], true, __ATOMIC_RELAXED) ||
        __atomic_sub_fetch(&paths_left, 1, __ATOMIC_RELAXED))
        return false;
    bool told = write(STDERR_FILENO, "starved\n", 8) > 0;
    errno = ENOMEM;
    return told;
}

void *malloc(size_t size)
{
    return is_starved() ? NULL : __libc_malloc(size);
}

void *calloc(size_t nmemb, size_t size)
{
    return is_starved() ? NULL : __libc_calloc(nmemb, size);
}

void *realloc(void *ptr, size_t size)
{
    return is_starved() ? NULL : __libc_realloc(ptr, size);
}
