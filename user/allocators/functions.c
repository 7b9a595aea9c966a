#include "allocators/functions.h"

#include <fnmatch.h>

/* A signature has a letter for each argument: size, count (n), pointer, result, or '-'. */
struct known_function {
    const char *name; /* a pattern */
    const char *signature;
    unsigned traits;
    enum probe_manner manner;
};

#define NEW (FUNCTION_THROWS | FUNCTION_OPERATOR)
#define DELETE (FUNCTION_FREES | FUNCTION_OPERATOR)
#define KNOWN(name, signature, ...)                                                                \
    {                                                                                              \
        name, signature, .traits = __VA_ARGS__                                                     \
    }

static const struct known_function plain[] = {
    KNOWN("@(malloc|valloc|pvalloc|mallocx)", "s", 0),
    KNOWN("calloc", "ns", 0),
    KNOWN("@(memalign|aligned_alloc)", "-s", 0),
    KNOWN("posix_memalign", "r-s", 0),
    KNOWN("@(realloc|rallocx)", "ps", 0),
    KNOWN("reallocarray", "pns", 0),
    KNOWN("reallocf", "ps", 0, MANNER_ALWAYS_FREES),
    KNOWN("xallocx", "ps", 0, MANNER_IN_PLACE),
    KNOWN("@(?(c|v)free|free?(_aligned)_sized|?(s)dallocx)", "p", FUNCTION_FREES),
    {0},
};

static const struct known_function operators[] = {
    KNOWN("_Zn[wa]m?(St11align_val_t)?(RKSt9nothrow_t)", "s", NEW),
    KNOWN("_Zd[la]Pv?(m)?(St11align_val_t)?(RKSt9nothrow_t)", "p", DELETE),
    {0},
};

static const struct known_function tcmalloc[] = {
    KNOWN("new?(array)?(_aligned)?(_nothrow)", "s", FUNCTION_THROWS),
    KNOWN("delete?(array)?(_sized)?(_aligned)?(_nothrow)", "p", FUNCTION_FREES),
    KNOWN("malloc_skip_new_handler", "s", 0),
    {0},
};

#define ALIGNED "?(_aligned?(_at))"

static const struct known_function mimalloc[] = {
    KNOWN("[mz]alloc?(_small)" ALIGNED, "s", 0),
    KNOWN("@(calloc|mallocn)" ALIGNED, "ns", 0),
    KNOWN("@(re?(z)alloc|?(_)expand)" ALIGNED, "ps", 0),
    KNOWN("@(reallocn|?(aligned_?(offset_))recalloc)" ALIGNED, "pns", 0),
    KNOWN("@(str?(n)dup|mbsdup|heap_str?(n)dup)", "", 0, MANNER_STRING),
    KNOWN("free?(_size)?(_aligned)", "p", FUNCTION_FREES),
    KNOWN("heap_[mz]alloc?(_small)" ALIGNED, "-s", 0),
    KNOWN("heap_@(calloc|mallocn)" ALIGNED, "-ns", 0),
    KNOWN("heap_re?(z)alloc" ALIGNED, "-ps", 0),
    KNOWN("heap_@(reallocn|recalloc)" ALIGNED, "-pns", 0),
    KNOWN("heap_reallocf", "-ps", 0, MANNER_ALWAYS_FREES),
    KNOWN("new?(_aligned)?(_nothrow)", "s", FUNCTION_THROWS),
    KNOWN("new_n", "ns", FUNCTION_THROWS),
    KNOWN("new_realloc", "ps", FUNCTION_THROWS),
    KNOWN("new_reallocn", "pns", FUNCTION_THROWS),
    KNOWN("heap_alloc_new", "-s", FUNCTION_THROWS),
    KNOWN("heap_alloc_new_n", "-ns", FUNCTION_THROWS),
    {0},
};

static __u8 position_of(const char *signature, char letter)
{
    const char *at = strchr(signature, letter);
    return at ? at - signature + 1 : 0;
}

static bool look_up(const struct known_function *known, const char *name,
                    struct heap_function *function)
{
    while (known && known->name && fnmatch(known->name, name, FNM_EXTMATCH) != 0)
        known++;
    if (!known || !known->name)
        return false;
    *function = (struct heap_function){
        .shape = {.size = position_of(known->signature, 's'),
                  .count = position_of(known->signature, 'n'),
                  .pointer = position_of(known->signature, 'p'),
                  .result = position_of(known->signature, 'r'),
                  .manner = known->manner},
        .traits = known->traits,
    };
    return true;
}

/* Spares most of a file's symbols the patterns. */
static bool could_be_plain(const char *name)
{
    return strnlen(name, 20) < 20 &&
           (strstr(name, "alloc") || strstr(name, "free") || strstr(name, "memalign"));
}

bool heap_function_by_name(const char *symbol, struct heap_function *function)
{
    static const struct {
        const char *prefix;
        const struct known_function *own;
    } families[] = {{"tc_", tcmalloc}, {"mi_", mimalloc}, {"je_", NULL}, {"_rjem_", NULL}};

    if (strncmp(symbol, "_Zn", 3) == 0 || strncmp(symbol, "_Zd", 3) == 0)
        return look_up(operators, symbol, function);
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        size_t length = strlen(families[i].prefix);
        if (strncmp(symbol, families[i].prefix, length) == 0)
            return look_up(families[i].own, symbol + length, function) ||
                   look_up(plain, symbol + length, function);
    }
    return could_be_plain(symbol) && look_up(plain, symbol, function);
}
