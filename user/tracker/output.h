/* Writes reports on a thread of its own, so that a slow reader holds nothing up. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct output;

/* Takes the descriptor over. NULL, with errno set, on failure. */
struct output *output_start(int fd);

/* Takes the memory over. */
void output_send(struct output *output, char *data, size_t size);

/* Whether so much is waiting that the next report had better be left out. */
bool output_is_backed_up(struct output *output);

/* 0, or the errno that ended the writing; EPIPE as soon as the reader has gone. */
int output_error(struct output *output);

/* Waits until all is written; returns output_error. */
int output_finish(struct output *output);
