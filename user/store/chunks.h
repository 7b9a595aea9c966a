/* The outside of a recording: a signature, and then compressed chunks. Each has checksums that
 * continue those of the chunk before, so none can be changed, left out or moved unnoticed. */
#pragma once

#include "store/codec.h"
#include "store/format.h"

#define LARGEST_CHUNK (256 << 20) /* unpacked */

struct chunk_mark {
    enum moment_kind moment;
    nanoseconds time; /* since 1970 */
};

/* Each appends to `out`. `*chain` passes from one call to the next. */
void chunks_pack_signature(byte_vec *out, uint32_t *chain);
void chunks_pack(byte_vec *out, uint32_t *chain, struct chunk_mark mark, const byte_vec *entries);

enum chunk_result {
    CHUNK_READ,
    CHUNK_END,
    CHUNK_CUT,
    CHUNK_DAMAGED,
    CHUNK_UNREADABLE, /* errno says why */
    /* Only of the signature: */
    CHUNK_FOREIGN,
    CHUNK_NEWER,
};

/* All zeroes but for `fd` is a new one. */
struct chunk_reader {
    int fd;
    uint32_t version, chain;
    uint64_t offset; /* of the next chunk */
    byte_vec packed;
    uint32_t unpacked_size;
};

/* Goes back to the first chunk. */
enum chunk_result chunks_rewind(struct chunk_reader *reader);
enum chunk_result chunks_next(struct chunk_reader *reader, struct chunk_mark *mark);

/* Of the chunk just read. False if it is damaged. */
bool chunks_unpack(const struct chunk_reader *reader, byte_vec *entries);
void chunks_close(struct chunk_reader *reader);
