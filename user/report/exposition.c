#include "report/exposition.h"

#include "base/text.h"
#include "base/utf8.h"

#include <inttypes.h>

static void shorten(char *text)
{
    const size_t ending = sizeof("...01234567");
    size_t kept = LONGEST_LABEL + 1 - ending;
    uint32_t hash = hash_text(0, text);
    snprintf(text + utf8_fitting_length(text, kept), ending, "...%08" PRIx32, hash);
}

void labels_copy(struct labels *to, const struct labels *from)
{
    memcpy(to, from, offsetof(struct labels, text) + from->length + 1);
}

void labels_add(struct labels *labels, const char *name, const char *value)
{
    if (!value)
        return;
    char *text = text_printable(value);
    if (strlen(text) > LONGEST_LABEL)
        shorten(text);
    char *end = labels->text + labels->length;
    end = stpcpy(stpcpy(stpcpy(end, labels->length ? "," : ""), name), "=\"");
    for (const char *at = text; *at; at++) {
        if (*at == '\\' || *at == '"')
            *end++ = '\\';
        *end++ = *at;
    }
    labels->hash = hash_text(labels->hash, text);
    labels->length = stpcpy(end, "\"") - labels->text;
    free(text);
}

void exposition_open(struct exposition *exposition, const struct metric_family *families,
                     size_t family_count)
{
    *exposition = (struct exposition){.families = families,
                                      .family_count = family_count,
                                      .samples = must_calloc(family_count, sizeof(struct buffer))};
    for (size_t family = 0; family < family_count; family++)
        buffer_open(&exposition->samples[family]);
}

static bool is_new_series(struct exposition *exposition, size_t family, const struct labels *labels)
{
    uint64_t key = hash_mix(labels->hash, family);
    if (id_map_get(&exposition->seen, key))
        return false;
    id_map_put(&exposition->seen, key, true);
    return true;
}

void exposition_add(struct exposition *exposition, size_t family, const struct labels *labels,
                    int64_t value)
{
    if (value == UNKNOWN)
        return;
    if (exposition->is_full || !is_new_series(exposition, family, labels)) {
        exposition->left_out++;
        return;
    }
    FILE *out = exposition->samples[family].stream;
    exposition->series++;
    fputs_unlocked(exposition->families[family].name, out);
    if (labels->length) {
        putc_unlocked('{', out);
        fwrite_unlocked(labels->text, 1, labels->length, out);
        putc_unlocked('}', out);
    }
    if (exposition->families[family].in_thousandths)
        fprintf(out, " %.3f\n", (double)value / 1000);
    else
        fprintf(out, " %" PRId64 "\n", value);
}

void exposition_close(struct exposition *exposition, FILE *out)
{
    for (size_t i = 0; i < exposition->family_count; i++) {
        const struct metric_family *family = &exposition->families[i];
        struct buffer *samples = &exposition->samples[i];
        bool is_counter = strcmp(strrchr(family->name, '_'), "_total") == 0;
        if (*buffer_close(samples))
            fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", family->name, family->help, family->name,
                    is_counter ? "counter" : "gauge");
        fwrite(samples->data, 1, samples->size, out);
        free(samples->data);
    }
    free(exposition->samples);
    id_map_clear(&exposition->seen);
}
