#include "serve/address.h"

#include "base/memory.h"
#include "base/values.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

static bool parse_host(char *host, in_port_t port, union listen_address *address)
{
    size_t length = strlen(host);
    if (host[0] == '[' && host[length - 1] == ']') {
        host[length - 1] = '\0';
        address->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = port};
        return inet_pton(AF_INET6, host + 1, &address->v6.sin6_addr) == 1;
    }
    int word = parse_choice(host, (const char *const[]){"localhost", "", NULL});
    const char *const meanings[] = {"127.0.0.1", "0.0.0.0"};
    address->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = port};
    return inet_pton(AF_INET, word < 0 ? host : meanings[word], &address->v4.sin_addr) == 1;
}

bool listen_address_parse(const char *text, union listen_address *address)
{
    text += strspn(text, " \t");
    const char *colon = strrchr(text, ':');
    char *host = colon ? must_have(strndup(text, colon - text)) : must_strdup("localhost");
    uint64_t port;
    bool valid = parse_count(colon ? colon + 1 : text, &port) && port <= UINT16_MAX &&
                 parse_host(host, htons(port), address);
    free(host);
    return valid;
}

char *listen_address_text(const union listen_address *address)
{
    char host[INET6_ADDRSTRLEN];
    if (address->any.sa_family == AF_INET6)
        return must_format("[%s]:%u",
                           inet_ntop(AF_INET6, &address->v6.sin6_addr, host, sizeof(host)),
                           ntohs(address->v6.sin6_port));
    return must_format("%s:%u", inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof(host)),
                       ntohs(address->v4.sin_port));
}
