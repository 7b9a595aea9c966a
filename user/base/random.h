#pragma once

#include <stdint.h>
#include <sys/random.h>

/* For names and salts, not for secrets: it does not wait for entropy on a machine just booted. */
static inline uint64_t random_word(void)
{
    uint64_t word = 0;
    return getrandom(&word, sizeof(word), GRND_INSECURE) < 0 ? 0 : word;
}
