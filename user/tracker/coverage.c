#include "tracker/coverage.h"

static bool has_unreadable_module(const struct space *space)
{
    VEC_EACH (module, &space->modules)
        if (!space->program->modules.at[*module].image)
            return true;
    return false;
}

static const char *why_off(const struct space *space)
{
    if (space->is_32_bit)
        return "a 32-bit process: its mappings come from /proc alone";
    if (space->tracker->options->level == LEVEL_VM)
        return "--level vm";
    if (!space->heap.wanted)
        return space->heap.note ?: "not among the processes chosen for heap probes";
    if (space->heap.has_allocator)
        return space->heap.note;
    if (space->tracker->options->preload)
        return "it did not load the sampling library first, and --preload probes no allocator";
    return has_unreadable_module(space)
               ? "its files could not be read"
               : "no allocator that can be probed: it has its own, or is static and stripped";
}

enum coverage coverage_of(const struct space *space, uint64_t lost, const char **note)
{
    const struct heap_watch *watch = &space->heap;
    if (watch->coverage == COVERAGE_OFF || !watch->has_allocator) {
        *note = why_off(space);
        return COVERAGE_OFF;
    }
    if (space->collector.snapshot.heap.totals.dropped) {
        *note = NOTE_OVER_BUDGET;
        return COVERAGE_LOSSY;
    }
    if (lost) {
        *note = "a larger --ring-size may help";
        return COVERAGE_LOSSY;
    }
    *note = watch->note;
    if (!watch->is_sampled || watch->coverage == COVERAGE_LOSSY)
        return watch->coverage;
    *note =
        watch->coverage == COVERAGE_EXACT
            ? "estimates from the sampling library"
            : "estimates from the sampling library; blocks older than the attach are not counted";
    return COVERAGE_SAMPLED;
}
