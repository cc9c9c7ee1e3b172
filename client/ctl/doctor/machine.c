/* The checks of `doctor` that only look at the machine. */
#include "client/ctl/doctor/machine.h"

#include "common/base/machine.h"
#include "common/base/numbers.h"

#include <glob.h>
#include <grp.h>
#include <limits.h>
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

void check_driver(struct doctor *doctor)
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

void check_device_nodes(struct doctor *doctor)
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

void check_memory(struct doctor *doctor)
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

void check_link_width(struct doctor *doctor)
{
    for_each_gpu(doctor, report_width);
}
