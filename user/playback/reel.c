#include "playback/reel.h"

#include "base/log.h"
#include "report/rows.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <sys/stat.h>

static int check_signature(struct reel *reel)
{
    switch (chunks_rewind(&reel->reader)) {
    case CHUNK_READ:
        return 0;
    case CHUNK_FOREIGN:
        return log_failure("%s is no recording, or its start is damaged; `nmt-bpf --record FILE` "
                           "makes one, and it must be copied byte for byte",
                           reel->path);
    case CHUNK_NEWER:
        return log_failure("%s is of format %" PRIu32 ", and this program reads up to %d: use a "
                           "newer nmt-bpf; if none made it, it is damaged",
                           reel->path, reel->reader.version, FORMAT_VERSION);
    case CHUNK_UNREADABLE:
        return log_failure("cannot read %s: %s", reel->path, strerror(errno));
    default:
        return log_failure("%s is empty, or was cut short at its very start: record again",
                           reel->path);
    }
}

static int check_chunks(struct reel *reel)
{
    struct reel_place place = {0};
    while ((reel->ending = chunks_next(&reel->reader, &place.mark)) == CHUNK_READ) {
        place.chunks++;
        reel->start = reel->start ?: place.mark.time;
        reel->reports += place.mark.moment == MOMENT_REPORT || place.mark.moment == MOMENT_LAST;
        if (place.mark.moment != MOMENT_NONE)
            reel->last = place;
    }
    reel->ending_offset = reel->reader.offset;
    if (reel->ending == CHUNK_UNREADABLE)
        return log_failure("cannot read %s: %s", reel->path, strerror(errno));
    if (reel->last.chunks)
        return check_signature(reel);
    return log_failure("%s %s before its first whole moment, so it holds no figures: %s",
                       reel->path, reel->ending == CHUNK_DAMAGED ? "is damaged" : "was cut short",
                       reel->ending == CHUNK_DAMAGED ? "copy it again" : "record for longer");
}

int reel_open(struct reel *reel, const char *path, size_t max_memory)
{
    struct stat status;
    *reel = (struct reel){.path = path,
                          .reader.fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK),
                          .player.budget.limit = max_memory};
    if (reel->reader.fd < 0 || fstat(reel->reader.fd, &status) < 0)
        return log_failure("cannot read %s: %s", path, strerror(errno));
    if (!S_ISREG(status.st_mode))
        return log_failure(
            "%s is a folder, pipe or device: give a recording that is saved as a file", path);
    return check_signature(reel) ?: check_chunks(reel);
}

void reel_close(struct reel *reel)
{
    player_free(&reel->player);
    chunks_close(&reel->reader);
    VEC_FREE(&reel->entries);
}

static int complain_of_time(const struct reel *reel, const char *asked, nanoseconds first)
{
    char *times[] = {format_time(first), format_time(reel->last.mark.time)};
    log_say("--at %s is outside %s, which has moments from %s to %s (%.1fs to %.1fs)", asked,
            reel->path, times[0], times[1],
            ceil(10.0 * (double)(first - reel->start) / SECOND) / 10,
            (double)(reel->last.mark.time - reel->start) / SECOND);
    free(times[0]);
    free(times[1]);
    return -1;
}

/* Reports show whole milliseconds, and people type whole seconds. */
int reel_find(struct reel *reel, const struct point_in_time *time, struct reel_place *place)
{
    nanoseconds wanted = time->is_offset ? reel->start + time->time : time->time;
    nanoseconds first = 0;
    *place = (struct reel_place){0};
    for (struct reel_place each = {0}; each.chunks++ < reel->last.chunks &&
                                       chunks_next(&reel->reader, &each.mark) == CHUNK_READ;) {
        if (each.mark.moment == MOMENT_NONE)
            continue;
        first = first ?: each.mark.time;
        if (each.mark.time / MILLISECOND <= wanted / MILLISECOND ||
            (!place->chunks && each.mark.time - SECOND < wanted))
            *place = each;
    }
    if (!place->chunks || wanted - SECOND > reel->last.mark.time)
        return complain_of_time(reel, time->text, first);
    return check_signature(reel);
}

int reel_complain_of_entries(const struct reel *reel)
{
    return log_failure("%s is damaged: chunk %" PRIu64
                       " makes no sense; --at reads up to an earlier "
                       "time",
                       reel->path, reel->now.chunks);
}

int reel_advance(struct reel *reel)
{
    do {
        reel->now.chunks++;
        if (chunks_next(&reel->reader, &reel->now.mark) != CHUNK_READ)
            return log_failure("%s changed while it was read: try again", reel->path);
        if (!chunks_unpack(&reel->reader, &reel->entries) ||
            !player_take_chunk(&reel->player, &reel->entries) ||
            reel->player.at_moment != (reel->now.mark.moment != MOMENT_NONE))
            return reel_complain_of_entries(reel);
    } while (!reel->player.at_moment);
    return 0;
}

int reel_tell_ending(const struct reel *reel)
{
    enum moment_kind last = reel->last.mark.moment;
    char *time = format_time(reel->last.mark.time);
    if (reel->ending == CHUNK_DAMAGED)
        log_say("%s is damaged after byte %" PRIu64
                ": it is right up to %s, and the rest cannot be "
                "read; copy it again",
                reel->path, reel->ending_offset, time);
    else if (last == MOMENT_CONTINUED)
        log_say("%s ends at %s; the recording goes on in the file numbered %" PRIu64, reel->path,
                time, reel->player.session.file_number + 1);
    else if (last != MOMENT_LAST)
        log_say("%s was cut short, or is still being written: it is whole up to %s", reel->path,
                time);
    free(time);
    return reel->ending == CHUNK_DAMAGED ? -1 : 0;
}
