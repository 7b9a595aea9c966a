/* The allocation functions that we know by name, and those that the user names. */
#pragma once

#include "base/vec.h"
#include "record.h"

enum function_trait {
    FUNCTION_FREES = 1 << 0,
    FUNCTION_THROWS = 1 << 1,   /* or may: it never gets a return probe */
    FUNCTION_OPERATOR = 1 << 2, /* of C++: probed only in an allocator that has its own */
};

struct heap_function {
    union probe_shape shape;
    unsigned traits;
};

/* False if the symbol is no allocation function's. */
bool heap_function_by_name(const char *symbol, struct heap_function *function);

struct pool_function {
    char *module; /* a pattern for the file's name or path */
    char *symbol;
    struct heap_function function;
};

typedef VEC(struct pool_function) pool_function_vec;

/* Parses MODULE:alloc=NAME(size=N),free=NAME(ptr=N). Returns NULL, or what is wrong. */
const char *pool_functions_parse(const char *text, pool_function_vec *functions);
void pool_functions_free(pool_function_vec *functions);
