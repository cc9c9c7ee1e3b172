/* `sigpiped-ctl view`: serves the live page until it is stopped. */
#include "client/cli/args.h"
#include "client/cli/control.h"
#include "client/cli/messages.h"
#include "client/cli/stop.h"
#include "client/cli/tool.h"
#include "client/tools/view/request.h"
#include "common/base/clock.h"

#include <errno.h>
#include <string.h>
#include <sys/resource.h>

#define DEFAULT_PORT "9754"
#define DEFAULT_VOLUME_MIB 1024
#define NICENESS 5 /* where cores are short, the pipeline comes first */

/* A wrong name is told at once. A daemon that is away may yet come, so the page tells of that. */
static int check_stream(const char *runtime_dir, const char *stream, struct error *error)
{
    json_t *description = NULL;
    int result = control_describe(runtime_dir, stream, &description, error);

    json_decref(description);
    return result == -ECONNREFUSED ? 0 : result;
}

static void print_address(const struct guard *guard, const struct listening *listening,
                          const char *stream)
{
    const char *authority = listening->authority;
    bool on_any = strncmp(authority, "0.0.0.0:", strlen("0.0.0.0:")) == 0 ||
                  strncmp(authority, "[::]:", strlen("[::]:")) == 0;

    if (!listening->is_loopback)
        print_message(
            "this is plain HTTP: whoever can read the network gets the token, and with it your "
            "right to change settings");
    printf("http://%s%s/%s/%s%s\n", on_any ? guard->machine : "",
           on_any ? strrchr(authority, ':') : authority, guard->token, stream ? "#" : "",
           stream ? stream : "");
    fflush(stdout);
}

static int view(char **words, struct error *error)
{
    const char *address = DEFAULT_PORT;
    const char *record_dir = NULL;
    uint64_t volume_mib = DEFAULT_VOLUME_MIB;
    const struct usage usage = {
        .command = "view",
        .operands = "[STREAM]",
        .about = "Serves a page that shows the daemon's streams and changes their settings, and "
                 "prints its\naddress. Whoever has the address can do what you can with `set`.",
        .max_operands = 1,
        .flags = {{"listen", "[HOST:]PORT", "on loopback unless a host is given (" DEFAULT_PORT ")",
                   .text = &address},
                  {"record-dir", "DIR", "let the page record streams, into this folder alone",
                   .text = &record_dir},
                  {"volume-mib", "N", "memory for the B-scans of a stream's volume, in MiB (1024)",
                   .count = &volume_mib}},
    };
    struct args args = args_parse(&usage, words);
    const char *stream = args.count ? args.operands[0] : NULL;
    struct viewer viewer = {
        .runtime_dir = args.runtime_dir,
        .taps = {.runtime_dir = args.runtime_dir, .lock = PTHREAD_MUTEX_INITIALIZER},
        .followers = {args.runtime_dir, min_u64(volume_mib, UINT32_MAX) * MIB,
                      PTHREAD_MUTEX_INITIALIZER},
        .recording = {args.runtime_dir, PTHREAD_MUTEX_INITIALIZER},
    };
    struct listening listening;
    int result = stop_install(error);

    if (result == 0 && record_dir)
        result = recording_allow(&viewer.recording, record_dir, error);
    if (result == 0 && stream)
        result = check_stream(args.runtime_dir, stream, error);
    if (result == 0)
        result = listen_open(address, &listening, error);
    if (result == -EADDRINUSE)
        error_format(error, "%s is in use; name another port with --listen, or 0 for any", address);
    if (result == 0)
        result = guard_init(&viewer.guard, address, &listening, error);
    if (result != 0)
        return result;
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + NICENESS);
    json_object_seed(0); /* before there are threads to race for it */
    struct MHD_Daemon *server = routes_serve(&viewer, listening.socket);

    if (!server)
        return error_set(error, -EIO, "cannot serve HTTP at %s", listening.authority);
    print_address(&viewer.guard, &listening, stream);
    while (stop_wait(-1, 0, clock_now_ns() + NS_PER_S) != -EINTR) {
        taps_sweep(&viewer.taps);
        followers_sweep(&viewer.followers);
    }
    /* At once: Ctrl-C has reached it too, and a signal much later would count as a second. */
    recording_stop(&viewer.recording);
    MHD_stop_daemon(server);
    recording_finish(&viewer.recording);
    followers_free(&viewer.followers);
    taps_free(&viewer.taps);
    return 0;
}

int main(int argc, char **argv)
{
    (void)argc;
    return tool_main(view, argv);
}
