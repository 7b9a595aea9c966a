/* Four threads make random mapping calls. Each keeps to ranges of its own, but the kernel hands the
 * addresses that one gives up to the others. */
#include "ledger.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>

#define THREADS 4
#define RANGES 48
#define MOST_PAGES 40

struct span {
    char *start;
    size_t size;
};

struct mapper {
    uint64_t random;
    long calls;
    int file;
    struct span spans[RANGES];
    void *segment;
};

static size_t below(struct mapper *mapper, size_t bound)
{
    return next_random(&mapper->random, bound);
}

static int any_protection(struct mapper *mapper)
{
    static const int choices[] = {PROT_NONE, PROT_NONE, PROT_READ, PROT_READ | PROT_WRITE,
                                  PROT_READ | PROT_EXEC};
    return choices[below(mapper, sizeof(choices) / sizeof(*choices))];
}

static char *map_any(struct mapper *mapper, char *at, size_t size)
{
    int flags = (below(mapper, 5) ? MAP_PRIVATE : MAP_SHARED) | (at ? MAP_FIXED : 0);
    bool anonymous = below(mapper, 4);
    char *start = mmap(at, size - below(mapper, PAGE), any_protection(mapper),
                       flags | (anonymous ? MAP_ANONYMOUS : 0), anonymous ? -1 : mapper->file,
                       anonymous ? 0 : (off_t)(below(mapper, 8) * PAGE));
    REQUIRE(start != MAP_FAILED);
    return start;
}

static struct span any_part(struct mapper *mapper, struct span whole)
{
    size_t first = below(mapper, whole.size / PAGE);
    size_t pages = 1 + below(mapper, whole.size / PAGE - first);
    return (struct span){whole.start + first * PAGE, pages * PAGE};
}

/* What lay above the part stays mapped, and is forgotten. */
static void unmap_part(struct span *span, struct span part)
{
    REQUIRE(munmap(part.start, part.size) == 0);
    span->size = part.start - span->start;
}

/* It fails where the span is no longer one mapping. */
static void remap(struct mapper *mapper, struct span *span)
{
    size_t size = (1 + below(mapper, MOST_PAGES)) * PAGE;
    bool keep = !below(mapper, 6);
    int flags = keep ? MREMAP_MAYMOVE | MREMAP_DONTUNMAP : (int)below(mapper, 2) * MREMAP_MAYMOVE;
    char *moved = mremap(span->start, span->size, keep ? span->size : size, flags, NULL);
    if (moved != MAP_FAILED)
        *span = (struct span){moved, keep ? span->size : size};
}

static void swap_segment(struct mapper *mapper)
{
    REQUIRE(!mapper->segment || shmdt(mapper->segment) == 0);
    int id = shmget(IPC_PRIVATE, 1 + below(mapper, MOST_PAGES * PAGE), 0600);
    mapper->segment = shmat(id, NULL, below(mapper, 2) ? SHM_RDONLY : 0);
    REQUIRE(mapper->segment != MAP_FAILED && shmctl(id, IPC_RMID, NULL) == 0);
}

static void fail_calls(struct span part)
{
    REQUIRE(munmap(part.start + 1, part.size) < 0 && mprotect(part.start + 1, part.size, 0) < 0);
    REQUIRE(mmap(part.start, PAGE, 0, MAP_PRIVATE | MAP_FIXED, -1, 0) == MAP_FAILED);
    REQUIRE(mmap(part.start, PAGE, 0, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) ==
            MAP_FAILED);
    REQUIRE(shmdt(part.start) < 0);
}

static void make_call(struct mapper *mapper, struct span *span)
{
    struct span part = any_part(mapper, *span);
    switch (below(mapper, 9)) {
    case 0:
        unmap_part(span, part);
        break;
    case 1:
        unmap_part(span, *span);
        break;
    case 2:
        REQUIRE(mprotect(part.start, part.size, any_protection(mapper)) == 0);
        break;
    case 3:
        syscall(SYS_pkey_mprotect, part.start, part.size, any_protection(mapper), -1);
        break;
    case 4:
        map_any(mapper, part.start, part.size);
        break;
    case 5:
        remap(mapper, span);
        break;
    case 6:
        madvise(part.start, part.size, MADV_DONTNEED);
        break;
    case 7:
        swap_segment(mapper);
        break;
    default:
        fail_calls(part);
    }
}

static void *make_calls(void *argument)
{
    struct mapper *mapper = argument;
    for (long i = 0; i < mapper->calls; i++) {
        struct span *span = &mapper->spans[below(mapper, RANGES)];
        if (span->size) {
            make_call(mapper, span);
        } else {
            span->size = (1 + below(mapper, MOST_PAGES)) * PAGE;
            span->start = map_any(mapper, NULL, span->size);
        }
    }
    return NULL;
}

int main(int argc, char **argv)
{
    struct mapper mappers[THREADS];
    pthread_t threads[THREADS];
    int file = open("/tmp", O_TMPFILE | O_RDWR, 0600);
    REQUIRE(argc > 1 && ftruncate(file, MIB) == 0);
    pause_at("ready");
    for (int i = 0; i < THREADS; i++) {
        mappers[i] =
            (struct mapper){.random = i + 1, .calls = strtol(argv[1], NULL, 10), .file = file};
        REQUIRE(pthread_create(&threads[i], NULL, make_calls, &mappers[i]) == 0);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        REQUIRE(sbrk((i % 2 ? -3 : 10) * (intptr_t)PAGE + i) != MAP_FAILED);
    }
    pause_at("done");
    _exit(EXIT_SUCCESS);
}
