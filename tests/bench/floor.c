/* floor PID LIBC: puts empty programs on malloc and free, at the places that the tracker chooses.
 * After one line of input it has the kernel count their runs, and after another it tells the count.
 */
#include "../programs/ledger.h"

#include "allocators/allocator.h"

#include <bpf/bpf.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>

static int load_empty_program(void)
{
    const struct bpf_insn return_zero[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                           {.code = BPF_JMP | BPF_EXIT}};
    return bpf_prog_load(BPF_PROG_TYPE_KPROBE, "empty", "GPL", return_zero, COUNT_OF(return_zero),
                         NULL);
}

static void attach(int program, pid_t pid, const char *path, const struct planned_probe *probe)
{
    char type[16] = "";
    FILE *source = fopen("/sys/bus/event_source/devices/uprobe/type", "r");
    REQUIRE(source && fgets(type, sizeof(type), source) && fclose(source) == 0);
    struct perf_event_attr attributes = {.type = strtol(type, NULL, 10),
                                         .size = sizeof(attributes),
                                         .config = probe->role == PROBE_RETURN,
                                         .uprobe_path = (uintptr_t)path,
                                         .probe_offset = probe->offset};
    int event = (int)syscall(SYS_perf_event_open, &attributes, pid, -1, -1, 0);
    REQUIRE(event >= 0 && bpf_link_create(program, event, BPF_PERF_EVENT, NULL) >= 0);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 3);
    struct image_cache cache = {0};
    struct image *libc = image_open_path(&cache, argv[2]);
    int program = load_empty_program();
    probe_plan plan = {0};
    REQUIRE(program >= 0 && allocator_of(libc, &(pool_function_vec){0}));
    allocator_plan(libc, true, &plan);
    VEC_EACH (probe, &plan)
        attach(program, (pid_t)strtol(argv[1], NULL, 10), argv[2], probe);
    pause_at("ready");

    struct bpf_prog_info info = {0};
    __u32 size = sizeof(info);
    REQUIRE(bpf_enable_stats(BPF_STATS_RUN_TIME) >= 0);
    pause_at("counting");
    REQUIRE(bpf_obj_get_info_by_fd(program, &info, &size) == 0);
    say("%llu", info.run_cnt);
    _exit(EXIT_SUCCESS);
}
