#include "collect/sequencer.h"

struct waiting_record {
    uint64_t seq;
    void *record;
    uint32_t size, time;
};

static void hold(struct sequencer *sequencer, struct waiting_record record)
{
    size_t index = VEC_PUSH(&sequencer->waiting, record);
    struct waiting_record *heap = sequencer->waiting.at;
    for (; index && heap[(index - 1) / 2].seq > record.seq; index = (index - 1) / 2)
        heap[index] = heap[(index - 1) / 2];
    heap[index] = record;
}

static struct waiting_record take_lowest(struct sequencer *sequencer)
{
    struct waiting_record *heap = sequencer->waiting.at;
    size_t count = --sequencer->waiting.count;
    struct waiting_record lowest = heap[0];
    size_t index = 0;
    for (size_t child = 1; child < count; index = child, child = 2 * child + 1) {
        child += child + 1 < count && heap[child + 1].seq < heap[child].seq;
        if (heap[count].seq <= heap[child].seq)
            break;
        heap[index] = heap[child];
    }
    heap[index] = heap[count];
    return lowest;
}

static void deliver_waiting(struct sequencer *sequencer)
{
    while (sequencer->waiting.count && sequencer->waiting.at[0].seq == sequencer->watermark) {
        struct waiting_record next = take_lowest(sequencer);
        sequencer->watermark++;
        sequencer->deliver(sequencer->context, next.record, next.size, next.time);
        free(next.record); // NOLINT(clang-analyzer-unix.Malloc): each is taken out once
    }
}

void sequencer_offer(struct sequencer *sequencer, uint64_t seq, const void *record, size_t size,
                     uint32_t time)
{
    if (seq == sequencer->watermark && !sequencer->paused) {
        sequencer->watermark++;
        sequencer->deliver(sequencer->context, record, size, time);
        deliver_waiting(sequencer);
    } else if (seq >= sequencer->watermark) {
        hold(sequencer, (struct waiting_record){seq, must_copy(record, size), size, time});
    }
}

void sequencer_resume(struct sequencer *sequencer)
{
    sequencer->paused = false;
    deliver_waiting(sequencer);
}

void sequencer_free(struct sequencer *sequencer)
{
    VEC_EACH (waiting, &sequencer->waiting)
        free(waiting->record);
    VEC_FREE(&sequencer->waiting);
}
