/* What the page asks for, and the functions that answer it. */
#pragma once

#include "client/tools/view/followers.h"
#include "client/tools/view/guard.h"
#include "client/tools/view/recording.h"
#include "client/tools/view/taps.h"

#include <math.h>
#include <stdlib.h>

#define LONGEST_WAIT_MS 1000

struct viewer {
    const char *runtime_dir;
    struct guard guard;
    struct taps taps;
    struct followers followers;
    struct recording recording;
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

/* NaN where the query lacks it. */
static inline double request_real(const struct request *request, const char *name)
{
    const char *text = request_text(request, name);

    return *text ? strtod(text, NULL) : NAN;
}

static inline uint32_t request_count(const struct request *request, const char *name,
                                     uint32_t preset, uint32_t most)
{
    double number = request_real(request, name);

    return (uint32_t)fmin(isnan(number) ? preset : fmax(number, 0), most);
}

static inline bool request_flag(const struct request *request, const char *name)
{
    return request_count(request, name, 0, 1);
}

static inline uint64_t request_wait_ms(const struct request *request)
{
    return request_count(request, "wait_ms", 0, LONGEST_WAIT_MS);
}

static inline int request_borrow_tap(const struct request *request, struct tap **tap,
                                     struct error *error)
{
    return taps_borrow(&request->viewer->taps, request_count(request, "page", 0, UINT32_MAX),
                       request_text(request, "stream"), tap, error);
}

/* Each writes the body of its answer, or returns a negative errno value. */
int answer_picture(const struct request *request, FILE *body, struct error *error);
int answer_enface(const struct request *request, FILE *body, struct error *error);
int answer_waterfall(const struct request *request, FILE *body, struct error *error);
int answer_keep(const struct request *request, FILE *body, struct error *error);
int answer_outline(const struct request *request, FILE *body, struct error *error);
int answer_record(const struct request *request, FILE *body, struct error *error);
int answer_stop(const struct request *request, FILE *body, struct error *error);
int answer_state(const struct request *request, FILE *body, struct error *error);
int answer_settings(const struct request *request, FILE *body, struct error *error);
int answer_config(const struct request *request, FILE *body, struct error *error);
int answer_table(const struct request *request, FILE *body, struct error *error);
int answer_set(const struct request *request, FILE *body, struct error *error);

/* Serves them on threads of its own until MHD_stop_daemon(). NULL where it cannot. */
struct MHD_Daemon *routes_serve(struct viewer *viewer, int socket);
