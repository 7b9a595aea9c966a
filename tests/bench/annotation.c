/* Prints the most instructions that a call of nmt.h adds to a function while nobody tracks. It
 * counts them by single-stepping a child. */
#include "../programs/ledger.h"
#include "nmt.h"

#include <signal.h>
#include <sys/param.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

struct pool {
    char *start;
    size_t size;
};

typedef void (*work)(struct pool *pool);

#define WORK(name, annotation)                                                                     \
    OWN_FRAME static void name(struct pool *pool)                                                  \
    {                                                                                              \
        pool->size += PAGE;                                                                        \
        annotation;                                                                                \
        pool->start += PAGE;                                                                       \
    }

WORK(bare, (void)0)
WORK(tagging, nmt_tag_range(pool->start, pool->size, "tag"))
WORK(pushing, nmt_push_tag("tag"))
WORK(popping, nmt_pop_tag())
WORK(sizing, nmt_arena_size(pool, "tag", pool->size))
WORK(counting, nmt_counter("name", (int64_t)pool->size))

OWN_FRAME static long count_instructions(work measured)
{
    pid_t child = fork();
    if (child == 0) {
        REQUIRE(ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0);
        raise(SIGSTOP);
        measured(&(struct pool){0});
        _exit(EXIT_SUCCESS);
    }
    long count = 0;
    int status;
    for (; waitpid(child, &status, 0) == child && WIFSTOPPED(status); count++)
        REQUIRE(ptrace(PTRACE_SINGLESTEP, child, NULL, NULL) == 0);
    REQUIRE(count && status == 0);
    return count;
}

int main(void)
{
    const work annotated[] = {tagging, pushing, popping, sizing, counting};
    long most = 0;
    for (size_t i = 0; i < sizeof(annotated) / sizeof(*annotated); i++) {
        long added = count_instructions(annotated[i]) - count_instructions(bare);
        REQUIRE(added > 0);
        most = MAX(most, added);
    }
    say("%ld", most);
}
