/* Finds the answer to each HTTP request, and sends it. */
#include "client/tools/view/page.h"
#include "client/tools/view/request.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define MAX_CONNECTIONS 128U
#define IDLE_TIMEOUT_S 30U
#define MOST_BODY_BYTES (4 * MIB) /* a slider sends a whole table */
#define TEXT "text/plain; charset=utf-8"
#define JSON "application/json"

static const struct route {
    const char *method;
    const char *name;
    const char *type;
    int (*answer)(const struct request *request, FILE *body, struct error *error);
} routes[] = {
    {"GET", "picture", "application/octet-stream", answer_picture},
    {"GET", "enface", "application/octet-stream", answer_enface},
    {"GET", "waterfall", "application/octet-stream", answer_waterfall},
    {"GET", "keep", TEXT, answer_keep},
    {"GET", "outline", JSON, answer_outline},
    {"GET", "state", JSON, answer_state},
    {"GET", "settings", JSON, answer_settings},
    {"GET", "config", TEXT, answer_config},
    {"GET", "table", "application/octet-stream", answer_table},
    {"POST", "set", JSON, answer_set},
    {"POST", "record", JSON, answer_record},
    {"POST", "stop", JSON, answer_stop},
};

static const char *const headers[][2] = {
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
     "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
     "require-trusted-types-for 'script'"},
    {"X-Content-Type-Options", "nosniff"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Referrer-Policy", "same-origin"}, /* the address holds the token */
    {"Cache-Control", "no-store"},
};

/* Takes over `response`, which may be NULL. */
static mhd_result reply(struct MHD_Connection *connection, unsigned status, const char *type,
                        struct MHD_Response *response)
{
    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, "Content-Type", type);
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        MHD_add_response_header(response, headers[i][0], headers[i][1]);
    mhd_result result = MHD_queue_response(connection, status, response);

    MHD_destroy_response(response);
    return result;
}

static struct MHD_Response *copy_of(const void *content, size_t bytes)
{
    return MHD_create_response_from_buffer(bytes, (void *)content, MHD_RESPMEM_MUST_COPY);
}

static mhd_result refuse(struct MHD_Connection *connection, unsigned status, const char *why)
{
    return reply(connection, status, TEXT, copy_of(why, strlen(why)));
}

static mhd_result run_route(const struct route *route, const struct request *request)
{
    struct error error;
    char *content = NULL;
    size_t bytes = 0;
    FILE *body = open_memstream(&content, &bytes);

    if (!body)
        return MHD_NO;
    int result = route->answer(request, body, &error);

    if ((ferror(body) | fclose(body)) && result == 0)
        result = error_set(&error, -ENOMEM, "out of memory");
    struct MHD_Response *response =
        result < 0 ? NULL : MHD_create_response_from_buffer(bytes, content, MHD_RESPMEM_MUST_FREE);

    if (!response)
        free(content);
    if (result < 0)
        return refuse(request->connection,
                      result == -EINVAL ? MHD_HTTP_BAD_REQUEST : MHD_HTTP_SERVICE_UNAVAILABLE,
                      error.text);
    return reply(request->connection, MHD_HTTP_OK, route->type, response);
}

/* The page's own addresses are relative to /TOKEN/, so a copy that lost the slash gets it back. */
static mhd_result add_slash(const struct request *request)
{
    char location[TOKEN_DIGITS + sizeof "//"];
    struct MHD_Response *response = copy_of("", 0);

    snprintf(location, sizeof location, "/%s/", request->viewer->guard.token);
    if (response)
        MHD_add_response_header(response, "Location", location);
    return reply(request->connection, MHD_HTTP_FOUND, TEXT, response);
}

/* `path` is what follows the token. */
static mhd_result dispatch(const struct request *request, const char *method, const char *path)
{
    if (*path != '/')
        return add_slash(request);
    const char *name = path[1] ? path + 1 : "index.html";

    for (const struct route *route = routes; route < routes + COUNT_OF(routes); route++)
        if (strcmp(name, route->name) == 0 && strcmp(method, route->method) == 0)
            return run_route(route, request);
    for (const struct page_file *file = page_files; file->name; file++)
        if (strcmp(name, file->name) == 0 && strcmp(method, "GET") == 0)
            return reply(request->connection, MHD_HTTP_OK, file->type,
                         copy_of(file->content, file->bytes));
    return refuse(request->connection, MHD_HTTP_NOT_FOUND, "there is no such page");
}

struct upload {
    size_t bytes; /* that came, which may be more than fit */
    char *content;
};

static bool append(struct upload *upload, const char *piece, size_t bytes)
{
    upload->bytes += bytes;
    if (upload->bytes > MOST_BODY_BYTES)
        return true;
    char *content = realloc(upload->content, upload->bytes);

    if (!content)
        return false;
    upload->content = content;
    memcpy(content + upload->bytes - bytes, piece, bytes);
    return true;
}

static const char *header(struct MHD_Connection *connection, const char *name)
{
    return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

/* Called for the headers, for each piece of the body, and once more at its end. */
static mhd_result on_request(void *context, struct MHD_Connection *connection, const char *path,
                             const char *method, const char *version, const char *piece,
                             size_t *piece_bytes, void **state)
{
    struct viewer *viewer = context;
    struct upload *upload = *state;
    struct error error;

    (void)version;
    path = guard_admit(&viewer->guard, path, header(connection, "Host"),
                       header(connection, "Origin"), &error);
    if (!path)
        return refuse(connection, MHD_HTTP_FORBIDDEN, error.text);
    if (!upload) {
        *state = calloc(1, sizeof *upload);
        return *state ? MHD_YES : MHD_NO;
    }
    if (*piece_bytes) {
        bool has_room = append(upload, piece, *piece_bytes);

        *piece_bytes = 0;
        return has_room ? MHD_YES : MHD_NO;
    }
    if (upload->bytes > MOST_BODY_BYTES)
        return refuse(connection, MHD_HTTP_BAD_REQUEST,
                      "a change may take 4 MiB; give a table to sigpiped-ctl set");
    return dispatch(&(struct request){viewer, connection, upload->content, upload->bytes}, method,
                    path);
}

static void on_completed(void *context, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode why)
{
    struct upload *upload = *state;

    (void)context, (void)connection, (void)why;
    if (upload)
        free(upload->content);
    free(upload);
    *state = NULL;
}

/* With a thread for each connection, a page that waits or reads slowly holds up only itself. */
struct MHD_Daemon *routes_serve(struct viewer *viewer, int socket)
{
    return MHD_start_daemon(
        MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC, 0, NULL, NULL,
        on_request, viewer, MHD_OPTION_LISTEN_SOCKET, socket, MHD_OPTION_CONNECTION_LIMIT,
        MAX_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_TIMEOUT_S, MHD_OPTION_NOTIFY_COMPLETED,
        on_completed, NULL, MHD_OPTION_END);
}
