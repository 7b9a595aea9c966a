#include "serve/client.h"

#include "serve/control.h"

#include <errno.h>
#include <glob.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static enum answer converse(int fd, const struct request *request, struct buffer *text)
{
    char answer;
    char chunk[1 << 16];
    if (send(fd, request, sizeof(*request), MSG_NOSIGNAL) < 0 || recv(fd, &answer, 1, 0) != 1 ||
        answer == ANSWER_NOT_MINE)
        return ANSWER_NOT_MINE;
    FILE *out = buffer_open(text);
    for (ssize_t size; (size = recv(fd, chunk, sizeof(chunk), 0)) > 0;)
        fwrite(chunk, 1, size, out);
    buffer_close(text);
    return answer;
}

static enum answer ask_at(const char *path, const struct request *request, struct buffer *text)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    enum answer answer = ANSWER_NOT_MINE;
    snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
    if (connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0)
        answer = converse(fd, request, text);
    else if (errno == ECONNREFUSED) /* its tracker was killed */
        unlink(path);
    close(fd);
    return answer;
}

enum answer client_ask(const struct request *request, struct buffer *text)
{
    char *prefix = control_name_prefix();
    char *pattern = must_format(CONTROL_FOLDER "/%s*", prefix);
    enum answer answer = ANSWER_NOT_MINE;
    glob_t sockets = {0};
    glob(pattern, 0, NULL, &sockets);
    for (size_t i = 0; i < sockets.gl_pathc && answer == ANSWER_NOT_MINE; i++)
        answer = ask_at(sockets.gl_pathv[i], request, text);
    globfree(&sockets);
    free(pattern);
    free(prefix);
    return answer;
}
