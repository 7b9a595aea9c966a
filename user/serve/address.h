/* Where --listen listens. Names are never looked up. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

union listen_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

#define LISTEN_ADDRESS_FORMS                                                                       \
    "PORT (on loopback), localhost:PORT, :PORT (on every IPv4 address), or an IP address and a "   \
    "port, such as 10.0.0.5:9768 or [::1]:9768"

/* Port 0 is any that is free. */
bool listen_address_parse(const char *text, union listen_address *address);

/* As in a URL; the caller's to free. */
char *listen_address_text(const union listen_address *address);
