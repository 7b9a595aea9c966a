#include "base/memory.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void *must_have(void *allocated)
{
    if (allocated)
        return allocated;
    fputs("nmt-bpf: out of memory; set --max-memory below what this machine can spare\n", stderr);
    _exit(EXIT_FAILURE);
}

void *must_calloc(size_t count, size_t size)
{
    return must_have(calloc(count ? count : 1, size));
}

void *must_copy(const void *data, size_t size)
{
    void *copy = must_have(malloc(size ? size : 1));
    return size ? memcpy(copy, data, size) : copy;
}

char *must_strdup(const char *text)
{
    return must_have(strdup(text));
}

char *must_format(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return must_have(length < 0 ? NULL : text);
}

FILE *buffer_open(struct buffer *buffer)
{
    buffer->stream = must_have(open_memstream(&buffer->data, &buffer->size));
    return buffer->stream;
}

char *buffer_close(struct buffer *buffer)
{
    bool failed = ferror(buffer->stream);
    failed |= fclose(buffer->stream) != 0;
    return must_have(failed ? NULL : buffer->data);
}
