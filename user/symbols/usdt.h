/* The USDT probes that an image declares in its notes. */
#pragma once

#include "symbols/image.h"

/* Both are offsets in the file. */
struct usdt_probe {
    uint64_t offset;
    uint64_t semaphore; /* 0 if it has none */
};

/* The first probe of that name; false if there is none. */
bool usdt_find(const struct image *image, const char *provider, const char *name,
               struct usdt_probe *probe);

/* The probe of nmt.h. The answer is kept with the image, which may be NULL. */
bool usdt_is_annotated(struct image *image);
bool usdt_find_annotation(const struct image *image, struct usdt_probe *probe);
