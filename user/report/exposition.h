/* Prometheus's text format, version 0.0.4. Samples may be added in any order. */
#pragma once

#include "analyze/tally.h"

struct metric_family {
    const char *name; /* a counter's ends with _total; all others are gauges */
    const char *help;
    bool in_thousandths;
};

#define LONGEST_LABEL 256 /* bytes of a value, before backslashes and quotes are escaped */
#define MOST_LABELS 6

struct labels {
    size_t length;
    uint64_t hash;
    char text[MOST_LABELS * (2 * LONGEST_LABEL + 32)];
};

void labels_copy(struct labels *to, const struct labels *from);

/* The value may be a target's raw bytes. One that is too long is cut, and ends with a hash of the
 * whole. NULL adds nothing. */
void labels_add(struct labels *labels, const char *name, const char *value);

struct exposition {
    const struct metric_family *families;
    size_t family_count;
    struct buffer *samples; /* of each family */
    struct id_map seen;
    size_t series, left_out;
    bool is_full; /* samples are only counted, as left out */
};

void exposition_open(struct exposition *exposition, const struct metric_family *families,
                     size_t family_count);

/* An UNKNOWN value is no sample. A second sample of one series is left out. */
void exposition_add(struct exposition *exposition, size_t family, const struct labels *labels,
                    int64_t value);

/* Writes it, and frees it. */
void exposition_close(struct exposition *exposition, FILE *out);
