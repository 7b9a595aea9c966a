/* Hands what the tracker knows of one space to analysis. */
#pragma once

#include "allocators/survey.h"
#include "tracker/tracker.h"

struct process_facts space_facts(const struct space *space);

/* False unless the space was alive throughout. survey_free is due either way. */
bool space_survey(struct space *space, enum survey_depth depth, struct heap_state_settings settings,
                  struct survey *survey);

/* As deep as the settings need; not yet compared or sorted. */
void space_view(struct space *space, const struct report_settings *settings,
                struct process_view *view);
