#include "model/heap.h"

#include <math.h>
#include <sys/param.h>

/* A longer pause counts as this much, so that idle time does not crowd out the rest. */
#define LONGEST_PAUSE TICKS_A_SECOND

void heap_init(struct heap *heap, struct heap_settings settings)
{
    *heap = (struct heap){.settings = settings,
                          .blocks.budget = settings.budget,
                          .annotations.tagged.budget = settings.budget};
}

void heap_fork(struct heap *child, const struct heap *parent)
{
    *child = *parent;
    child->history = NULL;
    block_table_share(&child->blocks, &parent->blocks);
    annotations_fork(&child->annotations, &parent->annotations);
    VEC_COPY(&child->sites, &parent->sites);
}

void heap_clear(struct heap *heap)
{
    for (size_t i = 0; heap->history && i < heap->history->count; i++)
        VEC_FREE(&heap->history->checkpoints[i].bytes);
    free(heap->history);
    block_table_clear(&heap->blocks);
    annotations_clear(&heap->annotations);
    VEC_FREE(&heap->sites);
    heap_init(heap, heap->settings);
}

/* One over the chance of being sampled, as a whole number of blocks. Rounding up or down by a hash
 * keeps sums unbiased, and gives the same at a block's death as at its birth. */
static __attribute__((noinline)) struct amount weigh_library_sample(uint64_t interval,
                                                                    const struct block *block)
{
    double blocks = -1 / expm1(-(double)MAX(block->size, 1) / (double)interval);
    uint64_t dither = hash_mix(hash_mix(block->born, block->address), block->size) >> 32;
    return (struct amount){llround(blocks * (double)block->size),
                           (int64_t)(blocks + ldexp((double)dither, -32)) * BLOCK_PARTS};
}

inline struct amount heap_weigh(const struct heap *heap, const struct block *block)
{
    if (heap->settings.library_interval)
        return weigh_library_sample(heap->settings.library_interval, block);
    uint64_t interval = heap->settings.sample_bytes;
    if (block->size >= interval || block->site == SITE_UNSAMPLED)
        return (struct amount){(int64_t)block->size, BLOCK_PARTS};
    return (struct amount){block->size ? (int64_t)interval : 0,
                           (int64_t)(interval * BLOCK_PARTS / MAX(block->size, 1))};
}

static __attribute__((noinline, cold)) void add_sites(struct heap *heap, size_t count)
{
    VEC_EXTEND(&heap->sites, count);
}

/* A site saves its amount when it first changes after a peak; so a peak itself costs nothing. */
static inline struct site_usage *site_to_change(struct heap *heap, site_id site)
{
    if (site >= heap->sites.count)
        add_sites(heap, site + 1);
    struct site_usage *usage = &heap->sites.at[site];
    if (usage->peak_number != heap->peak_number) {
        usage->peak_number = heap->peak_number;
        usage->at_peak = usage->live;
    }
    return usage;
}

struct amount heap_site_at_peak(const struct heap *heap, site_id site)
{
    const struct site_usage *usage = &heap->sites.at[site];
    return usage->peak_number == heap->peak_number ? usage->at_peak : usage->live;
}

/* What a block adds to the totals. */
static struct amount share_of_totals(const struct heap *heap, const struct block *block,
                                     struct amount weight)
{
    return heap->settings.library_interval ? weight
                                           : (struct amount){(int64_t)block->size, BLOCK_PARTS};
}

void heap_count_birth(struct heap *heap, const struct block *block)
{
    struct site_usage *usage = site_to_change(heap, block->site);
    struct amount weight = heap_weigh(heap, block);
    usage->live.bytes += weight.bytes;
    usage->live.parts += weight.parts;
    usage->allocated.bytes += weight.bytes;
    usage->allocated.parts += weight.parts;
    struct amount share = share_of_totals(heap, block, weight);
    heap->totals.allocations += (uint64_t)share.parts / BLOCK_PARTS;
    heap->totals.blocks += (uint64_t)share.parts / BLOCK_PARTS;
    heap->totals.bytes += share.bytes;
    if (heap->totals.bytes > heap->totals.peak_bytes) {
        heap->totals.peak_bytes = heap->totals.bytes;
        heap->peak_number++;
    }
}

void heap_annotate_birth(struct heap *heap, const struct block *block, label_id tag, uint64_t seq)
{
    struct amount share = share_of_totals(heap, block, heap_weigh(heap, block));
    struct block tagged = {block->address, share.bytes, tag, share.parts / BLOCK_PARTS};
    annotations_end_block(&heap->annotations, *block, seq);
    heap->totals.dropped += tag && !annotations_tag_block(&heap->annotations, &tagged);
}

void heap_count_death(struct heap *heap, const struct block *block)
{
    struct site_usage *usage = site_to_change(heap, block->site);
    struct amount weight = heap_weigh(heap, block);
    usage->live.bytes -= weight.bytes;
    usage->live.parts -= weight.parts;
    struct amount share = share_of_totals(heap, block, weight);
    heap->totals.blocks -= (uint64_t)share.parts / BLOCK_PARTS;
    heap->totals.bytes -= share.bytes;
}

void heap_count_free(struct heap *heap, const struct block *block)
{
    uint64_t before = heap->totals.blocks;
    heap_count_death(heap, block);
    heap->totals.frees += before - heap->totals.blocks;
}

static void thin_out(struct heap_history *history)
{
    for (size_t i = 0; i < history->count; i++) {
        if (i % 2)
            VEC_FREE(&history->checkpoints[i].bytes);
        else
            history->checkpoints[i / 2] = history->checkpoints[i];
    }
    history->count /= 2;
    history->stride *= 2;
}

static void take_checkpoint(struct heap *heap, ticks now)
{
    struct heap_history *history = heap->history;
    if (history->count == MAX_CHECKPOINTS)
        thin_out(history);
    struct checkpoint *checkpoint = &history->checkpoints[history->count++];
    *checkpoint = (struct checkpoint){.time = now};
    VEC_EACH (usage, &heap->sites)
        VEC_PUSH(&checkpoint->bytes, usage->live.bytes);
    history->since_checkpoint = 0;
}

void heap_advance(struct heap *heap, ticks now)
{
    if (!heap->history) {
        heap->history = must_calloc(1, sizeof(*heap->history));
        *heap->history = (struct heap_history){.stride = 1, .last_change = now};
        take_checkpoint(heap, now);
    }
    struct heap_history *history = heap->history;
    if (now <= history->last_change)
        return;
    history->since_checkpoint += MIN(now - history->last_change, LONGEST_PAUSE);
    history->last_change = now;
    if (history->since_checkpoint >= history->stride)
        take_checkpoint(heap, now);
}
