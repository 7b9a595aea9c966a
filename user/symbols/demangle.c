#include "symbols/demangle.h"

#include "base/memory.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

/* A symbol refers back to its own parts, so a few hundred bytes can spell out terabytes. */
#define LONGEST_NAME (16 << 10)

struct spelling {
    jmp_buf too_long;
    size_t length;
    char text[LONGEST_NAME];
};

static void append(const char *piece, size_t length, void *context)
{
    struct spelling *spelling = context;
    if (length >= LONGEST_NAME - spelling->length)
        longjmp(spelling->too_long, 1);
    memcpy(spelling->text + spelling->length, piece, length);
    spelling->length += length;
}

/* Rust first, as its older symbols are valid C++ too. */
static bool spell(const char *symbol, struct spelling *spelling)
{
    const int manner = DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP;
    if (setjmp(spelling->too_long))
        return false;
    spelling->length = 0;
    if (rust_demangle_callback(symbol, manner, append, spelling))
        return true;
    spelling->length = 0;
    return cplus_demangle_v3_callback(symbol, manner, append, spelling);
}

char *demangle(const char *symbol)
{
    static const char *const suffixes[] = {"@",           ".cold",      ".part.", ".isra.",
                                           ".constprop.", ".lto_priv.", ".llvm."};
    struct spelling spelling;
    char *plain = must_have(strndup(symbol, LONGEST_NAME));
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        char *suffix = strstr(plain, suffixes[i]);
        if (suffix && suffix != plain)
            *suffix = '\0';
    }
    if (!spell(plain, &spelling))
        return plain;
    free(plain);
    return must_have(strndup(spelling.text, spelling.length));
}
