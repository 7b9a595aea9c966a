/* From the text of a pattern file to a table. */
#include "analyze/patterns.h"
#include "base/values.h"

#include <ctype.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define LONGEST_LINE 1000
#define LONGEST_CATEGORY 64
#define RULE_EXAMPLE "`malloc FUNCTION = CATEGORY`"

/* Without its comment and outer white space, and with one space for each run of it inside. */
static char *tidy_line(const char *text, size_t size)
{
    char *line = must_calloc(size + 1, 1);
    size_t length = 0;
    bool after_space = true;
    for (size_t i = 0; i < size && !(after_space && text[i] == '#'); i++) {
        bool is_space = isspace((unsigned char)text[i]);
        if (!is_space && after_space && length)
            line[length++] = ' ';
        if (!is_space)
            line[length++] = text[i];
        after_space = is_space;
    }
    return line;
}

static char *trim(char *text)
{
    size_t length = strlen(text);
    if (length && text[length - 1] == ' ')
        text[length - 1] = '\0';
    return text + (*text == ' ');
}

/* Ends `text` before the word, and returns what follows that; NULL if the word is not there. */
static char *cut_at_word(char *text, const char *word)
{
    size_t length = strlen(word);
    for (char *at = text; (at = strcasestr(at, word)); at++) {
        if ((at == text || at[-1] == ' ') && (!at[length] || at[length] == ' ')) {
            *at = '\0';
            return trim(at + length);
        }
    }
    return NULL;
}

/* fnmatch would take such a pattern letter by letter, so that it never matched. */
static char *check_parentheses(const char *pattern)
{
    int depth = 0;
    for (const char *at = pattern; *at && depth >= 0; at++)
        depth += (*at == '(') - (*at == ')');
    return depth
               ? must_format("the parentheses in `%s` do not pair up: add the missing one", pattern)
               : NULL;
}

static char *check_module(const char *module)
{
    if (!*module)
        return must_strdup("the module is missing: name a library or program, such as libjvm.so");
    if (strchr(module, '/'))
        return must_format("`%s` is a path: give the module's name without its folder", module);
    return check_parentheses(module);
}

/* FUNCTION, FUNCTION in MODULE, or in MODULE. */
static char *parse_frame(char *text, const char *usual_module, struct frame_pattern *pattern)
{
    const char *module = cut_at_word(text, "in");
    const char *function = trim(text);
    if (!module && !*function)
        return must_strdup("the function is missing: name one, or write * for any");
    pattern->function = *function && strcmp(function, "*") != 0 ? must_strdup(function) : NULL;
    pattern->module = must_strdup(module ?: usual_module);
    return check_parentheses(function) ?: check_module(pattern->module);
}

static char *parse_rule(char *line, struct pattern_section *section)
{
    static const char *const kinds[] = {"mapping", "malloc", "caller", NULL};
    char *category = strrchr(line, '=');
    if (!category)
        return must_strdup("there is no `=`: a rule reads " RULE_EXAMPLE);
    *category = '\0';
    category = trim(category + 1);
    if (!*category || strlen(category) > LONGEST_CATEGORY)
        return must_format("the category after `=` needs a name of 1 to %d bytes",
                           LONGEST_CATEGORY);
    char *frames = line;
    int kind = parse_choice(strsep(&frames, " "), kinds);
    if (kind < 0)
        return must_format("`%s` is no kind of rule: start with mapping, malloc or caller", line);
    if (!frames)
        frames = line + strlen(line);

    VEC_PUSH(&section->rules,
             (struct pattern_rule){.kind = kind, .category = must_strdup(category)});
    struct pattern_rule *rule = &section->rules.at[section->rules.count - 1];
    char *from = cut_at_word(frames, "from");
    if (from && cut_at_word(from, "from"))
        return must_strdup("there are two `from`s: a rule can name only one calling frame");
    char *problem = parse_frame(frames, section->module, &rule->frame);
    return problem || !from ? problem : parse_frame(from, section->module, &rule->from);
}

static char *parse_heading(char *line, struct pattern_table *table)
{
    char *last = line + strlen(line) - 1;
    if (*last != ']')
        return must_strdup(
            "the heading does not end with `]`: write [MODULE] on a line of its own");
    if (table->sections.count == MAX_PATTERN_SECTIONS)
        return must_format("there are more than %d sections, the built-in ones included: join some",
                           MAX_PATTERN_SECTIONS);
    *last = '\0';
    const char *module = trim(line + 1);
    VEC_PUSH(&table->sections, (struct pattern_section){.module = must_strdup(module)});
    return check_module(module);
}

/* `earlier` sections came from other files. */
static char *parse_line(struct pattern_table *table, size_t earlier, const char *text, size_t size)
{
    if (memchr(text, '\0', size))
        return must_strdup("it holds a NUL byte, as UTF-16 does: save the file as UTF-8 text");
    char *line = tidy_line(text, size);
    char *problem = NULL;
    if (strlen(line) > LONGEST_LINE)
        problem =
            must_format("it is longer than %d bytes: split it into several rules", LONGEST_LINE);
    else if (*line == '[')
        problem = parse_heading(line, table);
    else if (*line && table->sections.count == earlier)
        problem = must_strdup("a rule comes before any section: put [MODULE] above it, or [*] for "
                              "every process");
    else if (*line)
        problem = parse_rule(line, &table->sections.at[table->sections.count - 1]);
    free(line);
    return problem;
}

char *patterns_parse(struct pattern_table *table, const char *text, size_t size, size_t *line)
{
    const size_t mark = strlen(BYTE_ORDER_MARK);
    size_t earlier = table->sections.count;
    size_t start = size >= mark && memcmp(text, BYTE_ORDER_MARK, mark) == 0 ? mark : 0;
    for (*line = 1; start < size; ++*line) {
        size_t end = start;
        while (end < size && text[end] != '\n' && text[end] != '\r')
            end++;
        char *problem = parse_line(table, earlier, text + start, end - start);
        if (problem)
            return problem;
        start = end + (end + 1 < size && text[end] == '\r' && text[end + 1] == '\n' ? 2 : 1);
    }
    return NULL;
}

static void free_rule(struct pattern_rule *rule)
{
    free(rule->frame.function);
    free(rule->frame.module);
    free(rule->from.function);
    free(rule->from.module);
    free(rule->category);
}

void patterns_free(struct pattern_table *table)
{
    VEC_EACH (section, &table->sections) {
        VEC_EACH (rule, &section->rules)
            free_rule(rule);
        VEC_FREE(&section->rules);
        free(section->module);
    }
    VEC_FREE(&table->sections);
    id_map_clear(&table->answers);
}
