#include "symbols/perf_map.h"

#define LONGEST_LINE 1024
#define MOST_LINES (1 << 24)

static int compare_frames(const void *a, const void *b)
{
    return ORDER((*(struct frame *const *)a)->address, (*(struct frame *const *)b)->address);
}

static void name_range(struct frame **frames, size_t count, uint64_t start, uint64_t size,
                       const char *name)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (frames[middle]->address < start)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < count && frames[low]->address - start < size; low++) {
        symbols_free(&frames[low]->symbols);
        VEC_PUSH(&frames[low]->symbols, (struct symbol){.function = must_strdup(name)});
    }
}

void perf_map_name_frames(FILE *map, struct site_table *table, frame_id first)
{
    VEC(struct frame *) frames = {0};
    for (frame_id id = first; id < table->frames.count; id++)
        if (table->frames.at[id].module == MODULE_ANONYMOUS)
            VEC_PUSH(&frames, &table->frames.at[id]);
    VEC_SORT(&frames, compare_frames);

    char line[LONGEST_LINE];
    for (int lines = 0; frames.count && lines < MOST_LINES && fgets(line, sizeof(line), map);
         lines++) {
        char *at;
        uint64_t start = strtoull(line, &at, 16);
        uint64_t size = strtoull(at, &at, 16);
        at[strcspn(at, "\r\n")] = '\0';
        if (at[0] == ' ' && at[1])
            name_range(frames.at, frames.count, start, size, at + 1);
    }
    VEC_FREE(&frames);
}
