#include "base/values.h"

#include <ctype.h>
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

static bool parse_date(const char *text, nanoseconds *time)
{
    const int first_year = 70;
    const int last_year = 300;
    struct tm parts = {0};
    char *rest = strptime(text, " %Y-%m-%d", &parts);
    rest = rest && *rest && strchr("Tt ", *rest) ? strptime(rest + 1, "%H:%M", &parts) : NULL;
    if (rest && *rest == ':')
        rest = strptime(rest + 1, "%S", &parts);
    nanoseconds fraction = 0;
    if (rest && *rest == '.')
        for (nanoseconds worth = SECOND / 10; isdigit((unsigned char)*++rest); worth /= 10)
            fraction += (*rest - '0') * worth;
    if (rest && !is_word(rest, "z") && !is_word(rest, "utc") &&
        !((rest = strptime(rest, " %z", &parts)) && is_word(rest, "")))
        return false;
    if (!rest || parts.tm_year < first_year || parts.tm_year > last_year)
        return false;
    long zone = parts.tm_gmtoff;
    *time = (timegm(&parts) - zone) * SECOND + fraction;
    return true;
}

bool parse_point_in_time(const char *text, struct point_in_time *point)
{
    const char *unsigned_text = text + strspn(text, SPACES "+");
    *point = (struct point_in_time){.text = text};
    point->is_offset = parse_duration(unsigned_text, &point->time);
    return point->is_offset || parse_date(text, &point->time);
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
