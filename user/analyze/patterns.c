#include "analyze/patterns.h"

#include <fnmatch.h>

#define MOST_ANSWERS (1 << 18)
#define MOST_CALLS ((size_t)2 * MAX_FRAMES)
#define NAMELESS_SPACE "(anonymous namespace)"

/* A function on a stack; a frame has several where some were inlined. */
struct call {
    const char *function, *module;
    bool is_caller; /* it is in the innermost frame */
};

struct calls {
    struct call at[MOST_CALLS];
    size_t count;
};

static bool matches(const char *pattern, const char *name)
{
    return strcmp(pattern, name) == 0 || fnmatch(pattern, name, FNM_EXTMATCH) == 0;
}

static size_t length_without_parameters(const char *function)
{
    const char *end = strchrnul(function, '(');
    while (strncmp(end, NAMELESS_SPACE, strlen(NAMELESS_SPACE)) == 0)
        end = strchrnul(end + 1, '(');
    return end - function;
}

static bool meets(const struct frame_pattern *pattern, const struct call *call)
{
    if (!matches(pattern->module, call->module))
        return false;
    if (!pattern->function || strcmp(pattern->function, call->function) == 0)
        return true;
    char *bare = must_have(strndup(call->function, length_without_parameters(call->function)));
    bool met = matches(pattern->function, bare);
    free(bare);
    return met;
}

static bool applies(const struct pattern_rule *rule, const struct call *call, bool for_blocks)
{
    if (!for_blocks)
        return rule->kind == RULE_MAPPING;
    return rule->kind == RULE_MALLOC || (rule->kind == RULE_CALLER && call->is_caller);
}

/* The first rule from `index` on whose own frame the call meets; else the number of rules. */
static size_t next_rule(struct pattern_table *table, const struct pattern_section *section,
                        size_t index, const struct call *call, bool for_blocks)
{
    uint64_t key = hash_mix(hash_mix(0, section - table->sections.at),
                            index << 2 | call->is_caller << 1 | for_blocks);
    key = hash_text(hash_text(key, call->module), call->function);
    size_t known = id_map_get(&table->answers, key);
    if (known)
        return known - 1;
    while (index < section->rules.count && !(applies(&section->rules.at[index], call, for_blocks) &&
                                             meets(&section->rules.at[index].frame, call)))
        index++;
    if (table->answers.count == MOST_ANSWERS)
        id_map_clear(&table->answers);
    id_map_put(&table->answers, key, index + 1);
    return index;
}

static const char *ask_section(struct pattern_table *table, const struct pattern_section *section,
                               const struct calls *calls, bool for_blocks)
{
    const struct call *end = calls->at + calls->count;
    for (const struct call *call = calls->at; call < end; call++) {
        for (size_t i = 0;
             (i = next_rule(table, section, i, call, for_blocks)) < section->rules.count; i++) {
            const struct pattern_rule *rule = &section->rules.at[i];
            if (!rule->from.module || (call + 1 < end && meets(&rule->from, call + 1)))
                return rule->category;
        }
    }
    return NULL;
}

static void list_calls(const struct site_table *sites, site_id site, struct calls *calls)
{
    calls->count = 0;
    for (size_t level = 0; level < sites->sites.at[site].depth; level++) {
        const struct frame *frame = site_frame(sites, site, level);
        size_t named = frame->symbols.count;
        for (size_t i = 0; i < (named ?: 1) && calls->count < MOST_CALLS; i++)
            calls->at[calls->count++] =
                (struct call){named ? frame->symbols.at[i].function : "",
                              site_table_module_name(sites, frame->module), level == 0};
    }
}

static const struct pattern_section *first_of(const struct matcher *matcher, uint64_t sections)
{
    return &matcher->table->sections.at[__builtin_ctzll(sections)];
}

static const char *name_site(const struct matcher *matcher, site_id site, bool for_blocks)
{
    struct calls calls;
    const char *category = NULL;
    if (matcher->sections)
        list_calls(matcher->sites, site, &calls);
    for (uint64_t left = matcher->sections; left && !category; left &= left - 1)
        category = ask_section(matcher->table, first_of(matcher, left), &calls, for_blocks);
    return category;
}

const char *matcher_name_mapping(const struct matcher *matcher, site_id site)
{
    return name_site(matcher, site, false);
}

const char *matcher_name_blocks(const struct matcher *matcher, site_id site)
{
    return name_site(matcher, site, true);
}

struct matcher matcher_for(struct pattern_table *table, const struct site_table *sites)
{
    struct matcher matcher = {table, sites, 0};
    for (size_t i = 0; table && i < table->sections.count; i++)
        for (module_id module = 0; module < sites->modules.count; module++)
            if (matches(table->sections.at[i].module, site_table_module_name(sites, module)))
                matcher.sections |= 1ULL << i;
    return matcher;
}

static bool looks_at_names(const struct frame_pattern *pattern, const char *module)
{
    return pattern->function && matches(pattern->module, module);
}

bool matcher_needs_names(const struct matcher *matcher, module_id module)
{
    const char *name = site_table_module_name(matcher->sites, module);
    for (uint64_t left = matcher->sections; left; left &= left - 1)
        VEC_EACH (rule, &first_of(matcher, left)->rules)
            if (looks_at_names(&rule->frame, name) || looks_at_names(&rule->from, name))
                return true;
    return false;
}
