/* Does what probes are known to upset, allocating throughout, and says a checksum of its work. */
#include "ledger.h"

#include <csetjmp>
#include <csignal>
#include <cstddef>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdexcept>
#include <string>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <ucontext.h>

namespace
{

const int rounds = 300;
uint64_t checksum;
sigjmp_buf escape;
ucontext_t contexts[2];

void work(size_t size)
{
    auto *block = static_cast<unsigned char *>(calloc(1, size + 1));
    checksum = checksum * 31 + size + block[size];
    free(block);
}

void use_exceptions()
{
    for (int i = 0; i < rounds; i++) {
        try {
            throw std::runtime_error(std::string(40 + i, 'x'));
        } catch (const std::exception &error) {
            work(strlen(error.what()));
        }
    }
}

void use_contexts()
{
    static char stack[1 << 16];
    getcontext(&contexts[1]);
    contexts[1].uc_stack = {stack, 0, sizeof(stack)};
    makecontext(
        &contexts[1],
        [] {
            for (;; swapcontext(&contexts[1], &contexts[0]))
                work(7);
        },
        0);
    for (int i = 0; i < rounds; i++) {
        swapcontext(&contexts[0], &contexts[1]);
        work(i);
    }
}

void use_signals()
{
    itimerval often = {{0, 1000}, {0, 1000}};
    signal(SIGALRM, [](int) {});
    setitimer(ITIMER_REAL, &often, nullptr);
    for (int i = 0; i < 10 * rounds; i++)
        work(i);
    often = {};
    setitimer(ITIMER_REAL, &often, nullptr);
}

/* posix_memalign faults as it stores its result, and the handler jumps out of it. */
OWN_FRAME void jump_out_of_allocator()
{
    void *forbidden = mmap(nullptr, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGSEGV, [](int) { siglongjmp(escape, 1); });
    if (!sigsetjmp(escape, 1))
        checksum += posix_memalign(static_cast<void **>(forbidden), 64, 64);
    signal(SIGSEGV, SIG_DFL);
}

OWN_FRAME void leak_deeper()
{
    char room[4096];
    memset(room, 0, sizeof(room));
    REQUIRE(malloc(50001 + room[0]));
}

void allow_only_what_is_needed()
{
#define ALLOW(call)                                                                                \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1),                                         \
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
    sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
        ALLOW(write),
        ALLOW(brk),
        ALLOW(mmap),
        ALLOW(munmap),
        ALLOW(exit_group),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    };
    sock_fprog filter = {sizeof(code) / sizeof(*code), code};
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
            prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

} // namespace

int main()
{
    use_exceptions();
    use_contexts();
    use_signals();
    jump_out_of_allocator();
    leak_deeper();
    allow_only_what_is_needed();
    for (int i = 0; i < rounds; i++)
        work(i * 1000UL);
    say("%lu", checksum);
    return 0;
}
