/* The syntax of --allocator. */
#include "allocators/functions.h"

#include <ctype.h>
#include <strings.h>

#define MOST_ARGUMENTS 6

/* The next word, without the spaces around it, for the caller to free. */
static char *take_word(const char **at, const char *ends)
{
    const char *start = *at + strspn(*at, " \t");
    size_t length = strcspn(start, ends);
    *at = start + length;
    while (length && isspace((unsigned char)start[length - 1]))
        length--;
    return must_have(strndup(start, length));
}

static bool take_mark(const char **at, char mark)
{
    *at += strspn(*at, " \t\r\n");
    bool found = **at == mark;
    *at += found;
    return found;
}

/* Its index in `choices`, or -1. */
static int take_key(const char **at, const char *const *choices, int count)
{
    char *key = take_word(at, "=,()");
    while (count-- && strcasecmp(key, choices[count]) != 0)
        ;
    free(key);
    return take_mark(at, '=') ? count : -1;
}

static const char *parse_arguments(const char **at, union probe_shape *shape)
{
    static const char *const names[] = {"size", "count", "ptr", "result"};
    __u8 *positions[] = {&shape->size, &shape->count, &shape->pointer, &shape->result};
    if (take_mark(at, ')'))
        return NULL;
    do {
        int which = take_key(at, names, COUNT_OF(names));
        if (which < 0)
            return "an argument is size=N, count=N, ptr=N or result=N";
        char *end;
        long position = strtol(*at, &end, 10);
        if (position < 1 || position > MOST_ARGUMENTS)
            return "arguments are counted from 1 to 6";
        *positions[which] = position;
        *at = end;
    } while (take_mark(at, ','));
    return take_mark(at, ')') ? NULL : "a closing parenthesis is missing";
}

static const char *parse_function(const char **at, struct pool_function *pool)
{
    enum { ALLOC, REALLOC, FREE };
    static const char *const roles[] = {"alloc", "realloc", "free"};
    int role = take_key(at, roles, COUNT_OF(roles));
    if (role < 0)
        return "a function is alloc=NAME, realloc=NAME or free=NAME";
    pool->symbol = take_word(at, "(,");
    if (!*pool->symbol)
        return "a function's name is missing";
    pool->function = (struct heap_function){
        .shape = {.size = role == FREE ? 0 : 1 + role, .pointer = role != ALLOC, .is_pool = true},
        .traits = role == FREE ? FUNCTION_FREES : FUNCTION_THROWS,
    };
    return take_mark(at, '(') ? parse_arguments(at, &pool->function.shape) : NULL;
}

const char *pool_functions_parse(const char *text, pool_function_vec *functions)
{
    const char *at = text;
    char *module = take_word(&at, ":=");
    const char *problem = *module && take_mark(&at, ':') ? NULL : "it must start with MODULE:";
    while (!problem) {
        struct pool_function pool = {.module = must_strdup(module)};
        problem = parse_function(&at, &pool);
        VEC_PUSH(functions, pool);
        if (!take_mark(&at, ','))
            break;
    }
    free(module);
    return problem ?: *at ? "functions are separated by commas" : NULL;
}

void pool_functions_free(pool_function_vec *functions)
{
    VEC_EACH (pool, functions) {
        free(pool->module);
        free(pool->symbol);
    }
    VEC_FREE(functions);
}
