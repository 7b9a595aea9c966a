#pragma once

#include <string.h>

/* How much of a text fits into `most` bytes, with no character cut in two. */
static inline size_t utf8_fitting_length(const char *text, size_t most)
{
    size_t length = strnlen(text, most);
    while (length && (text[length] & 0xc0) == 0x80)
        length--;
    return length;
}
