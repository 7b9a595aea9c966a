/* Leaks from code made at run time, which it lists in a perf map. */
#include "ledger.h"

#include <fcntl.h>
#include <sys/mman.h>

typedef void *(*allocator)(size_t);

static OWN_FRAME void enter_jit(void *code)
{
    REQUIRE(((void *(*)(size_t, allocator))code)(30001, malloc));
}

int main(void)
{
    /* push %rbp; mov %rsp,%rbp; call *%rsi; pop %rbp; ret */
    const unsigned char instructions[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd6, 0x5d, 0xc3};
    char path[64];
    void *code =
        mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, instructions, sizeof(instructions));
    sprintf(path, "/tmp/perf-%d.map", getpid());
    dprintf(open(path, O_WRONLY | O_CREAT, 0644), "%lx 8 stale\n%lx 8 JS:*compiled; <hot>\r\n",
            (uintptr_t)code, (uintptr_t)code);
    pause_at("ready");
    enter_jit(code);
    return 0;
}
