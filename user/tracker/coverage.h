/* How far a space's heap figures can be trusted, as reports say it. */
#pragma once

#include "tracker/tracker.h"

/* `*note` becomes the reason, or NULL. */
enum coverage coverage_of(const struct space *space, uint64_t lost, const char **note);
