/* What the fuzzers share. Beside the sanitizers, each checks what must hold for any input. */
#pragma once

#include "base/memory.h"
#include "report/report.h"

#include <json-c/json.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define CHECK(condition) ((condition) ? (void)0 : abort())

struct input {
    const uint8_t *data;
    size_t size;
};

/* Zeroes, once the input has run out. */
static inline void take_bytes(struct input *input, void *to, size_t size)
{
    size_t some = MIN(size, input->size);
    memset(to, 0, size);
    memcpy(to, input->data, some);
    *input = (struct input){input->data + some, input->size - some};
}

static inline uint64_t take_number(struct input *input, size_t bytes)
{
    uint64_t number = 0;
    take_bytes(input, &number, bytes);
    return number;
}

/* With a NUL after it, for the caller to free. */
static inline char *copy_text(const uint8_t *data, size_t size)
{
    return memcpy(must_calloc(size + 1, 1), data, size);
}

static inline void check_json_lines(const char *text)
{
    struct json_tokener *reader = json_tokener_new();
    json_tokener_set_flags(reader, JSON_TOKENER_STRICT | JSON_TOKENER_VALIDATE_UTF8);
    for (const char *end; (end = strchr(text, '\n')); text = end + 1) {
        struct json_object *object = json_tokener_parse_ex(reader, text, (int)(end - text));
        CHECK(object);
        json_object_put(object);
    }
    CHECK(!*text);
    json_tokener_free(reader);
}

/* Closes and frees the buffer. No format but pprof may hold what a terminal would act on. */
static inline void check_report(struct buffer *report, enum format format)
{
    char *text = buffer_close(report);
    for (size_t i = 0; format != FORMAT_PPROF && i < report->size; i++)
        CHECK((unsigned char)text[i] >= ' ' || text[i] == '\n');
    if (format == FORMAT_JSON)
        check_json_lines(text);
    free(text);
}
