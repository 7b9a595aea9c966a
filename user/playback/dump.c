/* A line for each entry of a recording. For people to read: its wording is no promise. */
#include "base/text.h"
#include "playback/playback.h"
#include "playback/reel.h"
#include "report/rows.h"

#include <inttypes.h>
#include <sys/mman.h>

struct dump {
    struct reel reel;
    FILE *out;
};

static void write_text(FILE *out, const char *label, const char *text)
{
    char *printable = text_printable(text);
    fprintf(out, " %s%s", label, printable);
    free(printable);
}

static void write_frame(FILE *out, const struct site_table *table, const struct frame *frame)
{
    if (frame->symbols.count) {
        write_text(out, "", frame->symbols.at[0].function);
        return;
    }
    write_text(out, "", site_table_module_name(table, frame->module));
    fprintf(out, "+0x%" PRIx64, frame->address);
}

static void write_site(FILE *out, const struct site_table *table, site_id site)
{
    const size_t most_frames = 3;
    size_t depth = table->sites.at[site].depth;
    if (depth)
        fprintf(out, " site=%" PRIu32, site);
    for (size_t level = 0; level < MIN(depth, most_frames); level++) {
        fputs(level ? " <" : "", out);
        write_frame(out, table, site_frame(table, site, level));
    }
}

static void write_block(FILE *out, const struct event *event)
{
    const struct block_event *block = &event->block;
    if (event->kind == EVENT_REALLOC_END)
        fprintf(out, " 0x%" PRIx64 " ->", block->old_address);
    fprintf(out, " 0x%" PRIx64, block->address);
    if (event->kind != EVENT_FREE && event->kind != EVENT_REALLOC_BEGIN)
        fprintf(out, " size=%" PRIu64, block->size);
}

static void write_mapping(FILE *out, const struct event *event)
{
    const struct mapping_event *call = &event->mapping;
    if (call->old_start)
        fprintf(out, " 0x%" PRIx64 " ->", call->old_start);
    fprintf(out, " 0x%" PRIx64, call->start);
    if (call->length && event->kind != EVENT_BREAK)
        fprintf(out, " size=%" PRIu64, call->length);
    if (event->kind == EVENT_MAP || event->kind == EVENT_PROTECT)
        fprintf(out, " %c%c%c%s", call->prot & PROT_READ ? 'r' : '-',
                call->prot & PROT_WRITE ? 'w' : '-', call->prot & PROT_EXEC ? 'x' : '-',
                call->fixed ? " fixed" : "");
    if (call->backing)
        write_text(out, "", call->backing->name);
}

static void write_event(FILE *out, const struct site_table *table, const struct event *event)
{
    fprintf(out, "#%" PRIu64 " %.2fs %s%s", event->seq, (double)event->time / TICKS_A_SECOND,
            event_kind_name(event), event->failed ? " failed" : "");
    if (event_is_for_heap(event))
        write_block(out, event);
    else if (event->kind == EVENT_COUNTER)
        fprintf(out, " value=%" PRId64, event->value);
    else if (event->kind == EVENT_THREAD)
        fprintf(out, " sp=0x%" PRIx64, event->thread.sp);
    else if (event->kind == EVENT_READING_END)
        fprintf(out, " regions=%zu", event->reading->count);
    else if (event->kind != EVENT_READING_BEGIN)
        write_mapping(out, event);
    if (event->label)
        write_text(out, "name=", table->labels.at[event->label]);
    write_site(out, table, event->site);
}

static void write_facts(FILE *out, const struct process_facts *facts)
{
    fprintf(out, "is pid=%d", facts->pid);
    write_text(out, "comm=", facts->comm);
    fprintf(out, " coverage=%s lost=%" PRIu64, coverage_name(facts->coverage), facts->lost_records);
    if (facts->usage.anon != UNKNOWN)
        fprintf(out, " anonymous=%" PRId64 " threads=%" PRId64, facts->usage.anon,
                facts->usage.threads);
    fputs(facts->exited ? " exited" : "", out);
}

static const char *words_for(enum entry_kind kind, const struct played_process *process)
{
    switch (kind) {
    case ENTRY_BEGIN:
        return process->is_untouched ? "begins" : "begins by a fork";
    case ENTRY_STATE:
        return "has a checkpoint";
    case ENTRY_SURVEY:
        return "has its pages measured";
    case ENTRY_FORGET_HEAP:
        return "has no heap probes";
    case ENTRY_DROP:
        return "ends with no report";
    default:
        return NULL;
    }
}

static void write_moment(FILE *out, const struct reel *reel)
{
    static const char *const kinds[MOMENT_KINDS] = {"", "", ": a report", ": the last report",
                                                    ": the next file goes on"};
    char *time = format_time(reel->now.mark.time);
    fprintf(out, "moment %s%s\n", time, kinds[reel->now.mark.moment]);
    free(time);
}

static void write_entry(void *context, enum entry_kind kind, const struct played_process *process,
                        const struct event *event)
{
    const struct dump *dump = context;
    const char *words = words_for(kind, process);
    if (kind == ENTRY_MOMENT)
        write_moment(dump->out, &dump->reel);
    if (!event && !words && (kind != ENTRY_FACTS || !process->id))
        return;
    fprintf(dump->out, "process %" PRIu64 " %s", process->id, words ?: "");
    if (event)
        write_event(dump->out, &process->table->sites, event);
    else if (!words)
        write_facts(dump->out, &process->facts);
    putc('\n', dump->out);
}

static int write_all(struct dump *dump)
{
    struct reel *reel = &dump->reel;
    reel->player.observe = write_entry;
    reel->player.context = dump;
    fprintf(dump->out, "nmt-bpf recording, format %" PRIu32 "\n", reel->reader.version);
    while (reel->now.chunks < reel->last.chunks) {
        if (ferror(dump->out) || reel_advance(reel) < 0)
            return -1;
        player_drop_exited(&reel->player);
    }
    return reel_tell_ending(reel);
}

int playback_dump(const struct options *options, FILE **out, output_opener open_output)
{
    struct dump dump;
    int result = reel_open(&dump.reel, options->files.at[0], options->max_memory);
    if (!result)
        result = (dump.out = *out = open_output(options)) ? write_all(&dump) : -1;
    reel_close(&dump.reel);
    return result;
}
