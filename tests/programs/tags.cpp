/* Tags, counters and names. */
#include "ledger.h"
#include "nmt.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

namespace
{

char *reserve(size_t size, int prot)
{
    void *start = mmap(nullptr, size, prot, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(start != MAP_FAILED);
    return static_cast<char *>(start);
}

void *work(void *has_stack)
{
    pthread_setname_np(pthread_self(), "indexer");
    nmt_scope scope("index");
    leak_blocks(7, 700);
    *static_cast<char *volatile *>(has_stack) = static_cast<char *>(__builtin_frame_address(0));
    return nullptr;
}

void tag_ranges()
{
    char *cache = reserve(16 * MIB, PROT_NONE);
    nmt_tag_range(cache, 12 * MIB, "cache");
    nmt_tag_range(cache, 12 * MIB, "cache");
    nmt_tag_range(cache + MIB, MIB, "second");
    REQUIRE(mprotect(cache, 3 * MIB, PROT_READ | PROT_WRITE) == 0);
    munmap(cache + 11 * MIB, MIB);
    nmt_tag_range(reserve(PAGE, PROT_READ), PAGE, "=1+1,\"\033[2J<b>");
}

void name_ranges()
{
    char *named = reserve(5 * PAGE, PROT_READ);
    bool can_name = prctl(PR_SET_VMA, PR_SET_VMA_ANON_NAME, named + PAGE, 3 * PAGE, "journal") == 0;
    int file = memfd_create("frames", 0);
    REQUIRE(mmap(nullptr, 6 * PAGE, PROT_READ, MAP_SHARED, file, 0) != MAP_FAILED);
    say("%d", can_name);
}

void fork_in_scope()
{
    nmt_scope outer("outer");
    nmt_push_tag("forked");
    if (fork() == 0) {
        leak_blocks(1, 11);
        nmt_pop_tag();
        leak_blocks(1, 13);
        _exit(0);
    }
    nmt_pop_tag();
    wait(nullptr);
}

} // namespace

int main()
{
    pthread_t thread;
    char *on_stack;
    tag_ranges();
    name_ranges();
    nmt_counter("sessions", 40);
    nmt_counter("sessions", 42);
    nmt_counter("balance", -5);
    nmt_counter("idle", 0);
    nmt_pop_tag();
    REQUIRE(pthread_create(&thread, nullptr, work, &on_stack) == 0);
    {
        nmt_scope outer("query");
        leak_blocks(2, 1000);
        {
            nmt_scope inner("plan");
            leak_blocks(3, 30);
            free(malloc(99));
        }
        REQUIRE(realloc(malloc(1), 5000));
    }
    pthread_join(thread, nullptr);
    fork_in_scope();
    pause_at("ready");

    nmt_counter("sessions", 50);
    on_stack -= reinterpret_cast<uintptr_t>(on_stack) % PAGE;
    REQUIRE(mmap(on_stack - 4 * PAGE, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
                 0) != MAP_FAILED);
    pause_at("overlaid");
    say("%d", nmt_is_tracked());
}
