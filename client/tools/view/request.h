/* What the page asks for, and the functions that answer it. */
#pragma once

#include "client/tools/view/guard.h"
#include "client/tools/view/taps.h"

struct viewer {
    const char *runtime_dir;
    struct guard guard;
    struct taps taps;
};

struct request {
    struct viewer *viewer;
    struct MHD_Connection *connection;
    const char *body;
    size_t body_bytes;
};

/* "" where the query lacks it. */
static inline const char *request_text(const struct request *request, const char *name)
{
    const char *text =
        MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);

    return text ? text : "";
}

/* Each writes the body of its answer, or returns a negative errno value. */
int answer_picture(const struct request *request, FILE *body, struct error *error);
int answer_state(const struct request *request, FILE *body, struct error *error);
int answer_settings(const struct request *request, FILE *body, struct error *error);
int answer_config(const struct request *request, FILE *body, struct error *error);
int answer_table(const struct request *request, FILE *body, struct error *error);
int answer_set(const struct request *request, FILE *body, struct error *error);

/* Serves them on threads of its own until MHD_stop_daemon(). NULL where it cannot. */
struct MHD_Daemon *routes_serve(struct viewer *viewer, int socket);
