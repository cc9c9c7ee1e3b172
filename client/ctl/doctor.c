/* The command `doctor`: checks this machine, whether or not the daemon runs. */
#include "client/cli/args.h"
#include "client/cli/control.h"
#include "client/cli/members.h"
#include "client/cli/messages.h"
#include "client/cli/private_daemon.h"
#include "client/cli/stop.h"
#include "client/cli/subprocess.h"
#include "client/ctl/bench/workload.h"
#include "client/ctl/commands.h"
#include "common/base/error.h"
#include "common/base/locate.h"
#include "common/base/machine.h"
#include "common/base/numbers.h"

#include <errno.h>
#include <glob.h>
#include <grp.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define LINE_BYTES 256
#define PCI_VENDOR_NVIDIA "0x10de"
#define PCI_CLASS_DISPLAY "0x03"
#define LEAST_MEMORY (512 * MIB) /* whose half holds one pipeline of 4 MB frames at full speed */

#define TIMEOUT_S 60
#define SLOW_LINK_BYTES_PER_S 2e9 /* under what four lanes of PCIe 3 carry */

/* Packed and complex input, the fused kernel and the general path, and an average. */
#define SELF_TEST_STREAMS                                                                          \
    "[input camera]\nformat = mono12p\nsamples = 2048\nlines = 100\nslots = 2\nmax_latest = 0\n"   \
    "[input radio]\nformat = cs16\nsamples = 1009\nlines = 100\nslots = 2\nmax_latest = 0\n"       \
    "[pipeline packed]\ninput = camera\nscale = db\nslots = 2\nmax_latest = 0\n"                   \
    "[pipeline prime]\ninput = radio\naverage = 8\nslots = 2\nmax_latest = 0\n"

enum verdict {
    VERDICT_OK,
    VERDICT_NOTE, /* worth knowing; sigpipe works */
    VERDICT_FAIL,
};

/* What the checks have found so far. */
struct doctor {
    const char *runtime_dir;
    const char *config; /* NULL: the default */
    uint32_t device;
    bool has_driver;
    bool gpu_works;
    unsigned failures;
};

static const char *count_verdict(struct doctor *doctor, enum verdict verdict)
{
    doctor->failures += verdict == VERDICT_FAIL;
    return verdict == VERDICT_OK ? "ok" : verdict == VERDICT_NOTE ? "note" : "FAIL";
}

/* Each check says at once what it found, and what to do where that is not well. */
#define report(doctor, verdict, subject, format, ...)                                              \
    (print_line(stdout, "%-5s %-10s " format, count_verdict(doctor, verdict), subject,             \
                ##__VA_ARGS__),                                                                    \
     (void)fflush(stdout))

/* The first line of a small file, or "". */
static const char *read_line(const char *folder, const char *name, char line[LINE_BYTES])
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");

    if (!file || !fgets(line, LINE_BYTES, file))
        line[0] = '\0';
    if (file)
        fclose(file);
    line[strcspn(line, "\n")] = '\0';
    return line;
}

static bool is_nvidia_gpu(const char *device)
{
    char line[LINE_BYTES];

    return strcmp(read_line(device, "vendor", line), PCI_VENDOR_NVIDIA) == 0 &&
           strncmp(read_line(device, "class", line), PCI_CLASS_DISPLAY,
                   strlen(PCI_CLASS_DISPLAY)) == 0;
}

/* Calls `visit`, which may be NULL, with the folder in /sys of each GPU. Returns their count. */
static size_t for_each_gpu(struct doctor *doctor, void (*visit)(struct doctor *, const char *))
{
    glob_t devices = {0};
    size_t count = 0;

    glob("/sys/bus/pci/devices/*", 0, NULL, &devices);
    for (size_t i = 0; i < devices.gl_pathc; i++) {
        if (!is_nvidia_gpu(devices.gl_pathv[i]))
            continue;
        count++;
        if (visit)
            visit(doctor, devices.gl_pathv[i]);
    }
    globfree(&devices);
    return count;
}

static void check_driver(struct doctor *doctor)
{
    char line[LINE_BYTES];
    bool is_jetson = *read_line("/etc", "nv_tegra_release", line);

    doctor->has_driver = is_jetson || *read_line("/sys/module/nvidia", "version", line) ||
                         *read_line("/proc/driver/nvidia", "version", line);
    if (doctor->has_driver)
        report(doctor, VERDICT_OK, "driver", "%s: %s",
               is_jetson ? "Jetson Linux" : "the NVIDIA kernel module is loaded", line);
    else if (for_each_gpu(doctor, NULL))
        report(doctor, VERDICT_FAIL, "driver",
               "there is an NVIDIA GPU, but its kernel module is not loaded; install the "
               "driver, or see why `modprobe nvidia` fails (Secure Boot, a new kernel)");
    else
        report(doctor, VERDICT_NOTE, "driver", "no NVIDIA GPU or driver was found");
}

static bool report_node(struct doctor *doctor, const char *path)
{
    struct stat node;

    if (access(path, R_OK | W_OK) == 0 || stat(path, &node) < 0)
        return true;
    const struct group *group = getgrgid(node.st_gid);

    report(doctor, VERDICT_FAIL, "devices",
           "this user may not open %s (group %s, mode %04o); add it, and the daemon's user, "
           "to that group, and log in again",
           path, group ? group->gr_name : "unknown", node.st_mode & ALLPERMS);
    return false;
}

static void check_device_nodes(struct doctor *doctor)
{
    glob_t nodes = {0};
    bool all_open = true;

    glob("/dev/{nvidia[0-9]*,nvidiactl,nvidia-uvm,nvmap,nvhost-ctrl-gpu,nvgpu/igpu0/ctrl}",
         GLOB_BRACE, NULL, &nodes);
    for (size_t i = 0; i < nodes.gl_pathc; i++)
        all_open &= report_node(doctor, nodes.gl_pathv[i]);
    bool is_discrete = access("/dev/nvidiactl", F_OK) == 0 && access("/dev/nvmap", F_OK) != 0;

    if (!nodes.gl_pathc && doctor->has_driver)
        report(doctor, VERDICT_FAIL, "devices",
               "/dev has no NVIDIA node; run nvidia-modprobe -c0 -u as root, or give the "
               "container the GPU");
    else if (is_discrete && access("/dev/nvidia-uvm", F_OK) != 0)
        report(doctor, VERDICT_NOTE, "devices",
               "/dev/nvidia-uvm is missing, which a sandboxed process cannot make; run "
               "nvidia-modprobe -c0 -u as root");
    else if (nodes.gl_pathc && all_open)
        report(doctor, VERDICT_OK, "devices", "this user may open all %zu GPU nodes",
               nodes.gl_pathc);
    globfree(&nodes);
}

static void check_memory(struct doctor *doctor)
{
    uint64_t memory = machine_memory();
    struct statvfs shm = {0};
    struct rlimit limit;

    statvfs("/dev/shm", &shm);
    report(doctor, memory < LEAST_MEMORY ? VERDICT_NOTE : VERDICT_OK, "memory",
           "%.0f MiB, of which rings may take half by default; %.0f MiB free in /dev/shm, "
           "past which memfds serve%s",
           (double)memory / MIB, (double)shm.f_bavail * (double)shm.f_frsize / MIB,
           memory < LEAST_MEMORY ? ". That is little: raise the cgroup's limit (MemoryMax), "
                                   "or lower `slots` and `max_latest`"
                                 : "");
    if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
        report(doctor, VERDICT_NOTE, "memory",
               "the address space is limited to %.0f MiB, and CUDA reserves far more than "
               "it uses; lift `ulimit -v` or LimitAS, and limit the cgroup instead",
               (double)limit.rlim_cur / MIB);
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
        report(doctor, VERDICT_NOTE, "memory",
               "files are limited to %.0f MiB, and so is each ring; lift `ulimit -f` or "
               "LimitFSIZE",
               (double)limit.rlim_cur / MIB);
}

/* An idle GPU lowers its link's speed, but not its width. */
static void report_width(struct doctor *doctor, const char *device)
{
    char line[LINE_BYTES];
    long width = strtol(read_line(device, "current_link_width", line), NULL, 10);
    long most = strtol(read_line(device, "max_link_width", line), NULL, 10);

    if (width <= 0)
        return;
    report(doctor, width < most ? VERDICT_NOTE : VERDICT_OK, "link",
           "%s has %ld of its %ld lanes, at up to %s%s", strrchr(device, '/') + 1, width, most,
           read_line(device, "max_link_speed", line),
           width < most ? "; the frame rate follows the lanes, so try another slot" : "");
}

static void check_cuda(struct doctor *doctor)
{
    char device[16];
    struct error said;

    snprintf(device, sizeof device, "%u", doctor->device);
    int result = subprocess_run(PROGRAM_ENGINE_CUDA, (const char *[]){"--describe", device, NULL},
                                -1, TIMEOUT_S, &said);
    bool is_absent = result == -ENOENT || strstr(said.text, "no NVIDIA driver is installed") ||
                     strstr(said.text, "error while loading shared libraries");

    doctor->gpu_works = result == 0;
    if (result == 0)
        report(doctor, VERDICT_OK, "cuda", "%s", said.text);
    else if (is_absent && !doctor->has_driver)
        report(doctor, VERDICT_NOTE, "cuda",
               "`engine = auto` takes the CPU, and `cuda` cannot start: %s", said.text);
    else if (result == -ENOENT)
        report(doctor, VERDICT_FAIL, "cuda",
               "%s, so the GPU is not used; install sigpipe's CUDA package, or build with "
               "nvcc",
               said.text);
    else
        report(doctor, VERDICT_FAIL, "cuda", "%s%s", said.text,
               result == -ETIMEDOUT ? "; look for Xid in dmesg, and reboot" : "");
}

static void check_link_speed(struct doctor *doctor)
{
    struct workload workload;
    struct error error;
    double seconds;

    if (workload_make(WORKLOAD_REFERENCE, 0, &workload, &error) < 0 ||
        workload_measure(&workload, ENGINE_CUDA, doctor->device, "copy-both", &seconds, &error) <
            0) {
        report(doctor, VERDICT_FAIL, "link", "%s", error.text);
    } else {
        const struct geometry *input = &workload.recipe->contract.input;
        double rate = (double)geometry_bytes(input, input->lines) / seconds;

        report(doctor, rate < SLOW_LINK_BYTES_PER_S ? VERDICT_NOTE : VERDICT_OK, "link",
               "copies run at %.1f GB/s each way at once%s", rate / 1e9,
               rate < SLOW_LINK_BYTES_PER_S
                   ? ". That is slow: stop other users of the GPU, and check its slot or, "
                     "on a Jetson, its power mode (nvpmodel)"
                   : "");
    }
    workload_free(&workload);
}

/* A daemon becomes ready only once its engine has passed the test of every pipeline. */
static void check_self_test(struct doctor *doctor, enum engine_choice engine)
{
    const char *kind = engine == ENGINE_CUDA ? "cuda" : "cpu";
    char text[sizeof SELF_TEST_STREAMS + 64];
    struct private_daemon *daemon = NULL;
    struct error error;

    snprintf(text, sizeof text, "[daemon]\nengine = %s\ndevices = %u\n" SELF_TEST_STREAMS, kind,
             doctor->device);
    if (private_daemon_start(&(struct private_section){0}, text, &daemon, &error) < 0)
        report(doctor, VERDICT_FAIL, "self-test", "%s", error.text);
    else
        report(doctor, VERDICT_OK, "self-test", "the %s engine agrees with float64", kind);
    private_daemon_stop(daemon);
}

static void check_config(struct doctor *doctor)
{
    const char *path = doctor->config ? doctor->config : DEFAULT_CONFIG;
    struct error said;

    if (!doctor->config && access(path, R_OK) != 0)
        report(doctor, VERDICT_NOTE, "config", "%s: %s; --config names another", path,
               strerror(errno));
    else if (subprocess_run(PROGRAM_DAEMON, (const char *[]){"--check", "--config", path, NULL}, -1,
                            TIMEOUT_S, &said) < 0)
        report(doctor, VERDICT_FAIL, "config", "%s", said.text);
    else if (!doctor->gpu_works && strstr(said.text, CHECK_NEEDS_GPU))
        report(doctor, VERDICT_FAIL, "config",
               "%s has `engine = cuda`, and no GPU works here, so the daemon cannot start; "
               "mend that, or set `engine = auto`",
               path);
    else
        report(doctor, VERDICT_OK, "config", "%s is valid, and fits the memory", path);
}

static void check_daemon(struct doctor *doctor)
{
    json_t *health = NULL;
    struct error error;
    int result = control_ask(doctor->runtime_dir, "health", NULL, &health, &error);

    if (result < 0)
        report(doctor, result == -ECONNREFUSED ? VERDICT_NOTE : VERDICT_FAIL, "daemon", "%s",
               error.text);
    else if (json_is_true(json_object_get(health, "healthy")))
        report(doctor, VERDICT_OK, "daemon", "it runs, and is healthy");
    FOR_EACH_ITEM (problem, health, "problems")
        report(doctor, VERDICT_FAIL, "daemon", "%s", member_text(problem, "message"));
    json_decref(health);
}

int command_doctor(char **words, struct error *error)
{
    struct doctor doctor = {0};
    const char *device = "0";
    char *end;
    const struct usage usage = {
        .command = "doctor",
        .about = "Checks the driver, the GPU, memory, the engines' arithmetic, the config and the "
                 "daemon,\nand says what to do about each fault. Exits 1 if any check fails.",
        .flags = {{"config", "FILE", "the config to check (" DEFAULT_CONFIG ")",
                   .text = &doctor.config},
                  {"device", "N", "the GPU to check (0)", .text = &device}},
    };
    struct args args = args_parse(&usage, words);
    int result = stop_install(error);

    if (result < 0)
        return result;
    unsigned long number = strtoul(device, &end, 10);

    if (end == device || *end || number > UINT8_MAX)
        return error_set(error, -EINVAL, "--device takes a GPU's number, from 0");
    doctor.device = (uint32_t)number;
    doctor.runtime_dir = args.runtime_dir;
    check_driver(&doctor);
    check_device_nodes(&doctor);
    check_cuda(&doctor);
    for_each_gpu(&doctor, report_width);
    if (doctor.gpu_works) {
        check_link_speed(&doctor);
        check_self_test(&doctor, ENGINE_CUDA);
    }
    check_self_test(&doctor, ENGINE_CPU);
    check_memory(&doctor);
    check_config(&doctor);
    check_daemon(&doctor);
    if (doctor.failures)
        return error_set(error, -EIO, "%u check%s failed", doctor.failures,
                         plural(doctor.failures));
    return 0;
}
