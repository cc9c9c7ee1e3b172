/* `sigpiped-ctl metrics --listen`: answers each scrape by asking the daemon. */
#include "client/cli/messages.h"
#include "client/cli/stop.h"
#include "client/cli/tool.h"
#include "client/flow/metrics/metrics.h"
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
static mhd_result scrape(struct MHD_Connection *connection, struct metrics *metrics)
{
    struct error error;
    char *text = NULL;
    size_t length;
    FILE *file = open_memstream(&text, &length);

    if (!file)
        return MHD_NO;
    if (metrics_print(metrics, file, &error) < 0)
        print_line(file, "# %s", error.text);
    mhd_result result = fclose(file) == 0 ? reply(connection, MHD_HTTP_OK, text) : MHD_NO;

    free(text);
    return result;
}

static mhd_result answer(void *metrics, struct MHD_Connection *connection, const char *path,
                         const char *method, const char *version, const char *upload,
                         size_t *upload_size, void **state)
{
    (void)version, (void)upload, (void)upload_size, (void)state;
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
        return reply(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "only GET is served\n");
    if (strcmp(path, "/metrics") != 0)
        return reply(connection, MHD_HTTP_NOT_FOUND, "the metrics are at /metrics\n");
    return scrape(connection, metrics);
}

static int answer_until_stopped(struct metrics *metrics, struct error *error)
{
    struct listening listening;
    int result = listen_open(metrics->listen ? metrics->listen : "", &listening, error);

    if (result != 0)
        return result;
    struct MHD_Daemon *server = MHD_start_daemon(
        MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, answer, metrics,
        MHD_OPTION_LISTEN_SOCKET, listening.socket, MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS,
        MHD_OPTION_CONNECTION_TIMEOUT, IDLE_TIMEOUT_S, MHD_OPTION_END);

    if (!server)
        return error_set(error, -EIO, "cannot serve HTTP at %s", listening.authority);
    print_message("serving http://%s/metrics", listening.authority);
    stop_sleep_until(NO_DEADLINE);
    MHD_stop_daemon(server);
    return 0;
}

static int serve(char **words, struct error *error)
{
    struct metrics metrics;

    metrics_parse(words, &metrics);
    int result = metrics_open(&metrics, error);

    if (result == 0)
        result = answer_until_stopped(&metrics, error);
    metrics_close(&metrics);
    return result;
}

int main(int argc, char **argv)
{
    (void)argc;
    return tool_main(serve, argv);
}
