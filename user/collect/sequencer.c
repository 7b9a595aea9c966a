#include "collect/sequencer.h"

#define SMALLEST_WINDOW 16

struct waiting_record {
    uint32_t size, time;
    char record[];
};

static struct waiting_record **place_of(const struct sequencer *sequencer, uint64_t seq)
{
    return &sequencer->window[seq & (sequencer->window_size - 1)];
}

static void widen(struct sequencer *sequencer)
{
    struct sequencer old = *sequencer;
    sequencer->window_size = old.window_size ? 2 * old.window_size : SMALLEST_WINDOW;
    sequencer->window = must_calloc(sequencer->window_size, sizeof(struct waiting_record *));
    for (uint64_t seq = old.watermark; seq < old.watermark + old.window_size; seq++)
        *place_of(sequencer, seq) = *place_of(&old, seq);
    free(old.window);
}

static __attribute__((noinline)) void hold(struct sequencer *sequencer, uint64_t seq,
                                           const void *record, size_t size, uint32_t time)
{
    struct waiting_record *waiting = must_have(malloc(sizeof(*waiting) + size));
    *waiting = (struct waiting_record){size, time};
    memcpy(waiting->record, record, size);
    while (seq - sequencer->watermark >= sequencer->window_size)
        widen(sequencer);
    *place_of(sequencer, seq) = waiting;
    sequencer->waiting++;
}

static __attribute__((noinline)) void deliver_waiting(struct sequencer *sequencer)
{
    struct waiting_record *next;
    while (sequencer->waiting && (next = *place_of(sequencer, sequencer->watermark))) {
        *place_of(sequencer, sequencer->watermark++) = NULL;
        sequencer->waiting--;
        sequencer->deliver(sequencer->context, next->record, next->size, next->time);
        free(next);
    }
    if (!sequencer->waiting && sequencer->window_size > SMALLEST_WINDOW)
        sequencer_free(sequencer);
}

void sequencer_offer(struct sequencer *sequencer, uint64_t seq, const void *record, size_t size,
                     uint32_t time)
{
    if (seq == sequencer->watermark && !sequencer->paused) {
        sequencer->watermark++;
        sequencer->deliver(sequencer->context, record, size, time);
        if (sequencer->waiting)
            deliver_waiting(sequencer);
    } else if (seq >= sequencer->watermark) {
        hold(sequencer, seq, record, size, time);
    }
}

void sequencer_resume(struct sequencer *sequencer)
{
    sequencer->paused = false;
    deliver_waiting(sequencer);
}

void sequencer_free(struct sequencer *sequencer)
{
    for (size_t i = 0; sequencer->waiting && i < sequencer->window_size; i++)
        free(sequencer->window[i]);
    free(sequencer->window);
    sequencer->window = NULL;
    sequencer->window_size = sequencer->waiting = 0;
}
