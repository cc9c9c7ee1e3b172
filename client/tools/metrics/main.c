/* `sigpiped-ctl metrics --listen`: answers each scrape by asking the daemon. */
#include "client/cli/messages.h"
#include "client/cli/prometheus.h"
#include "client/cli/stop.h"
#include "client/cli/tool.h"
#include "client/tools/http/listen.h"

#include <errno.h>

#include <stdlib.h>
#include <string.h>

#define MAX_CONNECTIONS 64U
#define IDLE_TIMEOUT_S 30U

static mhd_result reply(struct MHD_Connection *connection, unsigned status, const char *text)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_MUST_COPY);

    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, "Content-Type", "text/plain; version=0.0.4; charset=utf-8");
    mhd_result result = MHD_queue_response(connection, status, response);

    MHD_destroy_response(response);
    return result;
}

/* A daemon that is away is a scrape like any other, with sigpipe_up 0. */
static mhd_result scrape(struct MHD_Connection *connection, const char *runtime_dir)
{
    struct error error;
    char *text = NULL;
    size_t length;
    FILE *file = open_memstream(&text, &length);

    if (!file)
        return MHD_NO;
    if (metrics_print(runtime_dir, file, &error) < 0)
        fprintf(file, "# %s\n", error.text);
    mhd_result result = fclose(file) == 0 ? reply(connection, MHD_HTTP_OK, text) : MHD_NO;

    free(text);
    return result;
}

static mhd_result answer(void *args, struct MHD_Connection *connection, const char *path,
                         const char *method, const char *version, const char *upload,
                         size_t *upload_size, void **state)
{
    (void)version, (void)upload, (void)upload_size, (void)state;
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
        return reply(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "only GET is served\n");
    if (strcmp(path, "/metrics") != 0)
        return reply(connection, MHD_HTTP_NOT_FOUND, "the metrics are at /metrics\n");
    return scrape(connection, ((const struct args *)args)->runtime_dir);
}

static int serve(char **words, struct error *error)
{
    const char *address = "";
    struct listening listening;
    struct args args = metrics_parse(words, &address);
    int result = stop_install(error);

    if (result == 0)
        result = listen_open(address, &listening, error);
    if (result != 0)
        return result;
    struct MHD_Daemon *server = MHD_start_daemon(
        MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, answer, &args,
        MHD_OPTION_LISTEN_SOCKET, listening.socket, MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS,
        MHD_OPTION_CONNECTION_TIMEOUT, IDLE_TIMEOUT_S, MHD_OPTION_END);

    if (!server)
        return error_set(error, -EIO, "cannot serve HTTP at %s", listening.authority);
    print_message("serving http://%s/metrics", listening.authority);
    stop_sleep_until(NO_DEADLINE);
    MHD_stop_daemon(server);
    return 0;
}

int main(int argc, char **argv)
{
    (void)argc;
    return tool_main(serve, argv);
}
