#pragma once

/* A symbol as a person would write it, or as it is if that would be too long; the caller's to free.
 */
char *demangle(const char *symbol);
