/* Asks the running trackers, until one says that it tracks the process. */
#pragma once

#include "base/memory.h"
#include "serve/request.h"

/* Unless the answer is ANSWER_NOT_MINE, `text` holds the report or the message, for the caller to
 * free. */
enum answer client_ask(const struct request *request, struct buffer *text);
