/* One function for each way to misjudge a mapping. */
#include "ledger.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define READ_WRITE (PROT_READ | PROT_WRITE)
#define PRIVATE (MAP_PRIVATE | MAP_ANONYMOUS)

/* A macro, so that the call site is the case's own function. */
#define MAP(size, protection, flags) checked(mmap(NULL, size, protection, flags, -1, 0))

static char *checked(void *mapped)
{
    REQUIRE(mapped != MAP_FAILED);
    return mapped;
}

static OWN_FRAME void unmap_first_page(void)
{
    munmap(MAP(16 * MIB, READ_WRITE, PRIVATE), PAGE);
}

static OWN_FRAME void unmap_tail(void)
{
    munmap(MAP(17 * MIB, READ_WRITE, PRIVATE) + MIB, 16 * MIB);
}

static OWN_FRAME char *reserve_gibibyte(void)
{
    return MAP(1024 * MIB, PROT_NONE, PRIVATE);
}

static OWN_FRAME void commit_and_touch(char *start)
{
    REQUIRE(mprotect(start, 64 * MIB, READ_WRITE) == 0);
    memset(start, 1, 8 * MIB);
}

static OWN_FRAME char *reserve_half(void)
{
    return MAP(512 * MIB, PROT_NONE, PRIVATE);
}

static OWN_FRAME void commit_by_fixed(char *start)
{
    checked(mmap(start + 100 * MIB, 32 * MIB, READ_WRITE, PRIVATE | MAP_FIXED, -1, 0));
}

static OWN_FRAME void failed_realloc(void)
{
    REQUIRE(!realloc(malloc(77777), SIZE_MAX / 2));
}

static OWN_FRAME void raw_syscall(void)
{
    REQUIRE(syscall(SYS_mmap, NULL, 7 * MIB, READ_WRITE, PRIVATE, -1, 0) > 0);
}

static OWN_FRAME void protect_across_hole(void)
{
    char *start = MAP(10 * PAGE, PROT_NONE, PRIVATE);
    munmap(start + 3 * PAGE, PAGE);
    REQUIRE(mprotect(start, 10 * PAGE, PROT_READ) < 0);
}

/* The kernel merges this with the next. Pages that were only read are not resident. */
static OWN_FRAME char *lower_neighbour(void)
{
    char *start = MAP(100 * PAGE, READ_WRITE, PRIVATE);
    munmap(start + 50 * PAGE, 50 * PAGE);
    memset(start, 1, 5 * PAGE);
    for (size_t page = 10; page < 30; page++)
        REQUIRE(!((volatile char *)start)[page * PAGE]);
    return start + 50 * PAGE;
}

static OWN_FRAME void upper_neighbour(char *at)
{
    memset(checked(mmap(at, 50 * PAGE, READ_WRITE, PRIVATE | MAP_FIXED_NOREPLACE, -1, 0)), 1,
           9 * PAGE);
}

static OWN_FRAME void huge_page(void)
{
    MAP(PAGE, READ_WRITE, PRIVATE | MAP_HUGETLB | MAP_NORESERVE);
}

static OWN_FRAME void grow_stack(void)
{
    volatile char deep[2 * MIB];
    for (size_t at = sizeof(deep); at; at -= PAGE)
        deep[at - 1] = 1;
}

static void *start_with_free(void *block)
{
    free(block); /* makes the thread's arena */
    say("stack %p", (void *)&block);
    say("heap %p", malloc(10));
    pause_at("mapped");
    return NULL;
}

static void one_of_each_category(void)
{
    pthread_t thread;
    void *block = malloc(10);
    say("heap %p", malloc(MIB));
    say("heap %p", block);
    say("stack %p", (void *)&thread);
    say("code %p", (void *)one_of_each_category);
    say("jit %p", (void *)MAP(PAGE, PROT_READ | PROT_EXEC, PRIVATE));
    say("shared %p", (void *)MAP(PAGE, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS));
    say("anon %p", (void *)MAP(PAGE, PROT_READ, PRIVATE));
    say("file %p", mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, open("/etc/passwd", O_RDONLY), 0));
    pthread_create(&thread, NULL, start_with_free, block);
    pthread_join(thread, NULL);
}

int main(void)
{
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0); /* or a touch would make its neighbours resident */
    pause_at("ready");
    unmap_first_page();
    unmap_tail();
    commit_and_touch(reserve_gibibyte());
    commit_by_fixed(reserve_half());
    failed_realloc();
    raw_syscall();
    upper_neighbour(lower_neighbour());
    huge_page();
    grow_stack();
    protect_across_hole();
    one_of_each_category();
    return 0;
}
