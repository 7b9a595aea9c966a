#include "base/values.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define SPACES " \t\r\n"
#define DIGITS "0123456789"

static bool is_word(const char *text, const char *word)
{
    text += strspn(text, SPACES);
    size_t length = strlen(word);
    return strncasecmp(text, word, length) == 0 && !text[length + strspn(text + length, SPACES)];
}

bool parse_quantity(const char *text, const struct unit *units, double *value)
{
    char *end;
    text += strspn(text, SPACES);
    double number = strtod(text, &end);
    if (end == text || end != text + strspn(text, DIGITS "."))
        return false;
    while (units->name && !is_word(end, units->name))
        units++;
    *value = number * units->worth;
    return units->name && *value < 0x1p62;
}

bool parse_duration(const char *text, nanoseconds *duration)
{
    static const struct unit units[] = {
        {"", 1e9},     {"ms", 1e6},  {"s", 1e9},     {"sec", 1e9}, {"m", 6e10},
        {"min", 6e10}, {"h", 36e11}, {"d", 8.64e13}, {0},
    };
    double value;
    if (!parse_quantity(text, units, &value))
        return false;
    *duration = (nanoseconds)value;
    return true;
}

bool parse_size(const char *text, uint64_t *bytes)
{
    static const struct unit units[] = {
        {"", 1},         {"b", 1},       {"k", 0x1p10},   {"kb", 0x1p10},
        {"kib", 0x1p10}, {"m", 0x1p20},  {"mb", 0x1p20},  {"mib", 0x1p20},
        {"g", 0x1p30},   {"gb", 0x1p30}, {"gib", 0x1p30}, {0},
    };
    double value;
    if (!parse_quantity(text, units, &value))
        return false;
    *bytes = (uint64_t)value;
    return true;
}

bool parse_count(const char *text, uint64_t *count)
{
    static const struct unit bare[] = {{"", 1}, {0}};
    double value;
    if (strchr(text, '.') || !parse_quantity(text, bare, &value) || value > INT32_MAX)
        return false;
    *count = (uint64_t)value;
    return true;
}

int parse_choice(const char *text, const char *const *choices)
{
    for (int i = 0; choices[i]; i++)
        if (is_word(text, choices[i]))
            return i;
    return -1;
}
