#include "analyze/blame.h"

#include <fnmatch.h>

static const char *const wrapper_modules[] = {
    "libc.so*",   "libc-*.so",  "ld-*.so*",     "libpthread*",  "libstdc++*",
    "libc++.so*", "libc++abi*", "libjemalloc*", "libtcmalloc*", "libmimalloc*",
};

/* For programs that are linked statically, and for templates compiled into a program. */
static const char *const wrapper_functions[] = {
    "operator new*",
    "nmt_@(annotate_|arena_size)*",
    "std::*",
    "__gnu_cxx::*",
    "alloc::*",
    "<alloc::*",
    "<* as alloc::*",
    "core::*",
    "<core::*",
    "<std::*",
    "*__rust_*alloc*",
    "*__rdl_*",
    "os::@(malloc|realloc|strdup*|*_memory*)\\(*", /* HotSpot's, as are the next two */
    "@(Allocate|Reallocate)Heap\\(*",
    "anon_mmap*",
    "?(__)?(libc_)@(str?(n)dup|mmap?(64)|mprotect|mremap|?(s)brk|syscall|?(v)asprintf|get@(line|"
    "delim))",
};

static bool matches_any(const char *const *patterns, size_t count, const char *name)
{
    while (count--)
        if (strcmp(patterns[count], name) == 0 || fnmatch(patterns[count], name, FNM_EXTMATCH) == 0)
            return true;
    return false;
}

static bool is_known_wrapper(struct symbol *symbol, const char *module)
{
    if (!symbol->is_judged)
        symbol->is_wrapper =
            matches_any(wrapper_modules, COUNT_OF(wrapper_modules), module) ||
            matches_any(wrapper_functions, COUNT_OF(wrapper_functions), symbol->function);
    symbol->is_judged = true;
    return symbol->is_wrapper;
}

/* A C++ function's name also matches without its parameters. */
static bool is_users_wrapper(const string_vec *wrappers, const char *name)
{
    const char *const *patterns = (const char *const *)wrappers->at;
    if (!wrappers->count)
        return false;
    char *bare = must_have(strndup(name, strcspn(name, "(")));
    bool matches = matches_any(patterns, wrappers->count, name) ||
                   matches_any(patterns, wrappers->count, bare);
    free(bare);
    return matches;
}

void blamer_init(struct blamer *blamer, const struct site_table *table, const string_vec *wrappers)
{
    *blamer =
        (struct blamer){table, wrappers, must_calloc(table->frames.count, sizeof(*blamer->frames))};
}

void blamer_free(struct blamer *blamer)
{
    free(blamer->frames);
}

static const struct frame_summary *summarize_frame(struct blamer *blamer, const struct frame *frame)
{
    struct frame_summary *summary = &blamer->frames[frame - blamer->table->frames.at];
    if (summary->names)
        return summary;
    const char *module = site_table_module_name(blamer->table, frame->module);
    bool wraps = is_users_wrapper(blamer->wrappers, module);
    summary->names = hash_text(0, module);
    VEC_EACH (symbol, &frame->symbols) {
        summary->names = hash_text(summary->names, symbol->function);
        summary->lines = hash_mix(summary->lines, symbol->line);
        if (!wraps && !summary->blamed && !is_known_wrapper(symbol, module) &&
            !is_users_wrapper(blamer->wrappers, symbol->function))
            summary->blamed = symbol;
    }
    return summary;
}

struct site_summary blamer_summarize(struct blamer *blamer, site_id site)
{
    const struct site_table *table = blamer->table;
    struct site_summary summary = {.names = hash_mix(0, table->sites.at[site].end)};
    for (size_t level = table->sites.at[site].depth; level--;) {
        const struct frame *frame = site_frame(table, site, level);
        const struct frame_summary *part = summarize_frame(blamer, frame);
        summary.names = hash_mix(summary.names, part->names);
        summary.lines = hash_mix(summary.lines, part->lines);
        if (part->blamed || (level == 0 && !summary.blame.symbol))
            summary.blame = (struct blame){part->blamed ?: frame->symbols.at,
                                           site_table_module_name(table, frame->module)};
    }
    summary.functions = summary.names;
    if (summary.blame.symbol)
        summary.names = hash_mix(summary.names, summary.blame.symbol->line);
    return summary;
}
