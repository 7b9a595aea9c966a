/* Shared by options.c, which reads each option, and options_rules.c, which weighs them together. */
#pragma once

#include "options.h"

#define UNSET (-1)

/* Options whose default depends on others are UNSET here until all are read. */
struct parser {
    struct options *options;
    const char *name; /* of the option being read */
    int level, by, format, question;
    bool views_given;
    bool overhead_given;
    const char *needs_all;       /* an option that was given and means nothing without --all */
    const char *tracking_option; /* one that was given and says how to track */
};

static const char *const format_names[] = {"text", "csv", "json", "folded", "pprof", "html", NULL};

/* Fills in the defaults. Returns -1 after saying what does not go together. */
int options_settle(const struct parser *parser, bool to_terminal);
