/* The command `doctor`: checks this machine, whether or not the daemon runs. */
#include "client/cli/args.h"
#include "client/cli/messages.h"
#include "client/cli/stop.h"
#include "client/ctl/commands.h"
#include "client/ctl/doctor/checks.h"
#include "common/base/locate.h"

#include <errno.h>
#include <stdlib.h>

static void examine(struct doctor *doctor)
{
    check_driver(doctor);
    check_device_nodes(doctor);
    check_cuda(doctor);
    check_link_width(doctor);
    if (doctor->gpu_works) {
        check_link_speed(doctor);
        check_self_test(doctor, ENGINE_CUDA);
    }
    check_self_test(doctor, ENGINE_CPU);
    check_memory(doctor);
    check_config(doctor);
    check_daemon(doctor);
}

int command_doctor(char **words, struct error *error)
{
    struct doctor doctor = {0};
    const char *device = "0";
    char *end;
    const struct usage usage = {
        .command = "doctor",
        .operands = "",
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
    examine(&doctor);
    if (doctor.failures)
        return error_set(error, -EIO, "%u check%s failed", doctor.failures,
                         plural(doctor.failures));
    return 0;
}
