/* sigpiped: reads its flags and its config, then checks them or serves. */
#include "common/base/locate.h"
#include "daemon/config/load.h"
#include "daemon/daemon.h"
#include "daemon/log/log.h"
#include "daemon/systemd.h"

#include <getopt.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/resource.h>

static const char usage[] =
    "Usage: sigpiped [--config FILE] [--runtime-dir DIR] [--check] [--quiet]\n"
    "Runs window, FFT and magnitude on frames from shared memory, in the foreground.\n"
    "\n"
    "  --config FILE      the config, read before conf.d/*.conf beside it\n"
    "                     (default: " DEFAULT_CONFIG ")\n"
    "  --runtime-dir DIR  where the sockets go (default: $SIGPIPE_RUNTIME_DIR, else\n"
    "                     /run/sigpiped)\n"
    "  --check            check the config and exit; needs no GPU\n"
    "  --quiet            print only warnings and errors\n"
    "  --help, --version\n"
    "\n"
    "SIGHUP reads the config again.\n"
    "SIGTERM or Ctrl-C delivers the frames in hand, then stops. A second one stops at once.\n"
    "Exit status: 0 done, 1 failed, 2 wrong usage or settings.\n";

struct flags {
    const char *config;
    const char *runtime_dir;
    bool check;
};

#define CARRY_ON (-1)

/* An exit status, or CARRY_ON. */
static int read_flags(int argc, char **argv, struct flags *flags)
{
    static const struct option options[] = {
        {"config", required_argument, NULL, 'c'},
        {"runtime-dir", required_argument, NULL, 'r'},
        {"check", no_argument, NULL, 'k'},
        {"quiet", no_argument, NULL, 'q'},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},
        {0},
    };

    for (int flag; (flag = getopt_long(argc, argv, "c:qhV", options, NULL)) != -1;) {
        switch (flag) {
        case 'c':
            flags->config = optarg;
            break;
        case 'r':
            flags->runtime_dir = optarg;
            break;
        case 'k':
            flags->check = true;
            break;
        case 'q':
            log_set_quiet(true);
            break;
        case 'h':
            fputs(usage, stdout);
            return 0;
        case 'V':
            puts("sigpiped " SIGPIPE_VERSION);
            return 0;
        default:
            log_warning("config", "--help lists the flags");
            return EXIT_USAGE;
        }
    }
    if (optind == argc)
        return CARRY_ON;
    log_warning("config", "unexpected argument \"%s\"; a config is given as --config FILE",
                argv[optind]);
    return EXIT_USAGE;
}

static int check_cpus(const struct index_list *cpus, struct error *error)
{
    cpu_set_t allowed;

    if (cpus->count && sched_getaffinity(0, sizeof allowed, &allowed) < 0)
        return error_from_errno(error, "cpus: cannot list the processors");
    for (size_t i = 0; i < cpus->count; i++)
        if (cpus->items[i] >= CPU_SETSIZE || !CPU_ISSET(cpus->items[i], &allowed))
            return error_set(error, -EINVAL,
                             "cpus: processor %u is not among the %d available here",
                             cpus->items[i], CPU_COUNT(&allowed));
    return 0;
}

/* All that can be wrong with the settings is found here, before anything is made. */
static int load(struct setup *live, const char *path, const char *runtime_dir, struct error *error)
{
    struct sockaddr_un address;
    int rc = config_load(path, &live->config, error);

    if (rc == 0)
        rc = setup_plan(live, NULL, error);
    if (rc == 0)
        rc = check_cpus(&live->config->daemon.cpus, error);
    return rc < 0 ? rc : locate_socket(runtime_dir, CONTROL_SOCKET, &address, error);
}

static void prepare_process(void)
{
    struct rlimit files;

    /* Each client takes two descriptors, and the usual soft limit is 1024. */
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
    signal(SIGPIPE, SIG_IGN);
}

int main(int argc, char **argv)
{
    static struct setup live;
    struct flags flags = {.config = DEFAULT_CONFIG};
    struct error error;
    int status = read_flags(argc, argv, &flags);

    if (status != CARRY_ON)
        return status;
    const char *runtime_dir = locate_runtime_dir(flags.runtime_dir);

    status = load(&live, flags.config, runtime_dir, &error) < 0 ? EXIT_USAGE : 0;
    if (status == 0 && flags.check) {
        log_info("config", "%s is valid: %u streams in %.1f MiB%s", flags.config,
                 live.config->stream_count, (double)live.slots.budget.bytes / MIB,
                 live.config->daemon.engine == ENGINE_CUDA ? CHECK_NEEDS_GPU : "");
    } else if (status == 0) {
        prepare_process();
        status = daemon_run(&live, flags.config, runtime_dir, &error) < 0 ? EXIT_FAILED : 0;
    }
    log_report_left_out(UINT64_MAX);
    if (status)
        systemd_failed(&error);
    setup_release(&live, NULL);
    return status;
}
