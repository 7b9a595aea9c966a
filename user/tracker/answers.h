/* What a running tracker says to `nmt-bpf query`. */
#pragma once

#include "serve/request.h"

#include <stdio.h>

/* An answerer; `context` is the tracker. */
enum answer answer_request(void *context, const struct request *request, FILE *out);
