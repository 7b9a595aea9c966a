/* Messages to standard error, each one line that starts with "nmt-bpf: ". Control characters in
 * them are escaped, so a message may quote a target. */
#pragma once

__attribute__((format(printf, 1, 2))) void log_say(const char *format, ...);

/* Says why, and returns -1 for the caller to pass on. */
#define log_failure(...) (log_say(__VA_ARGS__), -1)
