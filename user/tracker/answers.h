/* What a running tracker says to `nmt-bpf query`. */
#pragma once

#include "serve/request.h"

#include <stdio.h>

/* An answerer; `tracker` is one. */
enum answer answer_request(void *tracker, const struct request *request, FILE *out);
