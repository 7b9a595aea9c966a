/* The HTTP server of --listen. It runs on its caller's thread and never waits for a client.
 * Anyone may connect, so connections are bounded, and so is the time spent on making pages. */
#pragma once

#include "report/report.h"
#include "serve/address.h"

enum web_page { WEB_METRICS, WEB_PROFILE, WEB_CSV, WEB_HTML, WEB_PAGES };

struct web_request {
    enum web_page page;
    pid_t pid; /* 0 if not given */
    enum grouping by;
};

/* False if no such process is tracked. */
typedef bool (*page_writer)(void *context, const struct web_request *request, FILE *out);

struct http;

/* NULL after saying why not. */
struct http *http_open(const char *address, page_writer write_page, void *context);
union listen_address http_address(const struct http *http);

/* These three accept NULL. */
void http_close(struct http *http);

/* Becomes readable when there is something to serve. */
int http_signal(const struct http *http);

/* True if there is more to do at once. */
bool http_serve(struct http *http);
