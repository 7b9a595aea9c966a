/* Which address space the current thread belongs to, and how its records are sent. */
#pragma once

#include "kernel.h"
#include "record.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

struct process {
    __u64 space_id;
    __u32 slot;
    __u32 borrows; /* a vfork or CLONE_VM child, in another process's space until exec */
};

struct thread {
    __u32 tid; /* 0 in a free seat */
    __u64 space_id;
    __u32 slot;
    __u32 syscall_epoch; /* plus 1; 0 outside a mapping call */
    __u64 syscall_begin; /* the begin record's number; for brk, the old break */

    /* The outermost allocator call under way, if call_sp is not 0. */
    __u64 call_sp, call_bp, call_ip;
    __u64 call_return; /* only where exits are probed */
    __u64 size, old_address, result_at, begin;
    union probe_shape shape;
    bool vanished; /* by a jump after which no probe may see its result */

    __u64 scope; /* the key of the innermost nmt_push_tag, or 0 */
    __u32 scope_depth, scope_epoch;

    __u64 freed_last;
    __u64 random;
};

const volatile struct probe_config config;
__u64 lost_in_all_spaces;
__u64 untracked_processes; /* no slot was free */

/* Preallocated hashes: under full preemption, task storage can refuse a look-up. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, MAX_SPACES);
    __type(key, __u32);
    __type(value, struct process);
} processes SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, MAX_THREADS);
    __type(key, __u32);
    __type(value, struct thread);
} threads SEC(".maps");

/* A thread takes the seat that its id points to, which costs a fraction of a hash look-up. Only one
 * that finds the seat taken goes into `threads`. */
#define THREAD_SEATS 8192

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, THREAD_SEATS);
    __type(key, __u32);
    __type(value, struct thread);
} seats SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, MAX_SPACES);
    __type(key, __u32);
    __type(value, struct space_slot);
} slots SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

static __always_inline struct space_slot *live_space(__u32 slot, __u64 id)
{
    struct space_slot *space = bpf_map_lookup_elem(&slots, &slot);
    return space && space->id == id ? space : NULL;
}

static __always_inline void count_loss(struct space_slot *space)
{
    __sync_fetch_and_add(&space->lost, 1);
    __sync_fetch_and_add(&lost_in_all_spaces, 1);
}

static __always_inline void note_refusal(struct space_slot *space, __u64 size)
{
    if (!space->failed_size)
        space->failed_size = size;
}

static __always_inline __u64 random_word(void)
{
    return (__u64)bpf_get_prandom_u32() << 32 | bpf_get_prandom_u32();
}

static __always_inline struct thread *seat_of(__u32 tid)
{
    __u32 seat = tid % THREAD_SEATS;
    return bpf_map_lookup_elem(&seats, &seat);
}

static __always_inline struct thread *known_thread(__u32 tid)
{
    struct thread *seat = seat_of(tid);
    return seat && seat->tid == tid ? seat : bpf_map_lookup_elem(&threads, &tid);
}

/* The slow way, which is also the only cost to a process that is no target. */
static __noinline struct thread *meet_thread(__u32 tgid, __u32 tid)
{
    struct process *process = bpf_map_lookup_elem(&processes, &tgid);
    struct space_slot *space = process ? live_space(process->slot, process->space_id) : NULL;
    if (!space)
        return NULL;
    struct thread *thread = known_thread(tid);
    if (thread && thread->space_id == process->space_id)
        return thread;
    struct thread fresh = {
        .tid = tid, .space_id = process->space_id, .slot = process->slot, .random = random_word()};
    struct thread *seat = seat_of(tid);
    if (!thread && seat && !__sync_val_compare_and_swap(&seat->tid, 0, tid))
        thread = seat;
    if (thread)
        *thread = fresh;
    else if (bpf_map_update_elem(&threads, &tid, &fresh, BPF_NOEXIST))
        count_loss(space);
    return known_thread(tid);
}

/* The current thread of a target. */
struct caller {
    struct thread *thread;
    struct space_slot *space;
};

static __always_inline bool find_caller(struct caller *caller)
{
    __u64 ids = bpf_get_current_pid_tgid();
    __u32 tid = ids;
    struct thread *thread = seat_of(tid);
    struct space_slot *space =
        thread && thread->tid == tid ? live_space(thread->slot, thread->space_id) : NULL;
    if (!space) {
        thread = meet_thread(ids >> 32, tid);
        space = thread ? live_space(thread->slot, thread->space_id) : NULL;
    }
    *caller = (struct caller){thread, space};
    return space;
}

/* Numbers a record that has its room in the ring, so every number reaches user space. */
static __always_inline void number_record(struct record_head *head, struct space_slot *space,
                                          __u32 slot)
{
    head->slot = slot;
    head->seq = __sync_fetch_and_add(&space->next_seq, 1);
}

/* The caller fills in the body and submits. */
static __always_inline void *reserve_record(struct space_slot *space, __u32 slot, __u16 kind,
                                            __u64 size)
{
    struct record_head *head = bpf_ringbuf_reserve(&ring, size, 0);
    if (!head) {
        count_loss(space);
        return NULL;
    }
    head->kind = kind;
    head->flags = 0;
    number_record(head, space, slot);
    return head;
}

static __always_inline __u64 read_user_word(__u64 address)
{
    __u64 word;
    bpf_probe_read_user(&word, sizeof(word), (void *)address); /* zeroes it on failure */
    return word;
}

/* What a return probe puts in place of the return address. */
static __always_inline __u64 return_trampoline(void)
{
    return bpf_get_current_task_btf()->mm->uprobes_state.xol_area->vaddr;
}

/* A longjmp or an exception leaves call_sp behind, so the return slot is checked as well. */
static __always_inline bool inside_allocator(const struct thread *thread, __u64 sp)
{
    if (sp > thread->call_sp)
        return false;
    __u64 slot = read_user_word(thread->call_sp);
    return slot && (slot == thread->call_return || slot == return_trampoline());
}
