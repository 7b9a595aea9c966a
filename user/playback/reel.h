/* One recording that is being read: checked once from end to end, and then played. */
#pragma once

#include "base/values.h"
#include "store/chunks.h"
#include "store/player.h"

/* Where a moment is: after so many chunks. */
struct reel_place {
    uint64_t chunks;
    struct chunk_mark mark;
};

struct reel {
    const char *path;
    struct chunk_reader reader;
    byte_vec entries;
    struct player player;
    struct reel_place now;

    nanoseconds start;
    struct reel_place last; /* the last moment that can be reached */
    uint64_t reports;
    enum chunk_result ending; /* what follows the last sound chunk */
    uint64_t ending_offset;
};

/* Those that return a number say why before they return -1. reel_close is due either way. */
int reel_open(struct reel *reel, const char *path, size_t max_memory);
void reel_close(struct reel *reel);

/* The last moment up to that time. Only before playing. */
int reel_find(struct reel *reel, const struct point_in_time *time, struct reel_place *place);

/* Plays up to the next moment; there must be one. */
int reel_advance(struct reel *reel);

/* Says that the recording is not whole, if so; -1 if it is damaged rather than cut short. */
int reel_tell_ending(const struct reel *reel);

/* For a chunk whose checksum is right. */
int reel_complain_of_entries(const struct reel *reel);
