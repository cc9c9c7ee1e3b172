/* Reads other processes' clocks and memory counts. */
#include "client/ctl/bench/cost.h"

#include "client/cli/members.h"
#include "common/base/clock.h"
#include "common/base/numbers.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static int add_seconds(const json_t *process, double *seconds, struct error *error)
{
    pid_t pid = (pid_t)member_count(process, "pid");
    clockid_t clock = 0;

    errno = pid ? clock_getcpuclockid(pid, &clock) : ESRCH;
    if (errno)
        return error_from_errno(error, "cannot read the processor time of the daemon or an engine");
    *seconds += (double)clock_read_ns(clock) / NS_PER_S;
    return 0;
}

int cost_seconds(const json_t *status, double *seconds, struct error *error)
{
    const json_t *engines = json_object_get(status, "engines");

    *seconds = 0;
    int result = add_seconds(status, seconds, error);

    for (size_t i = 0; result == 0 && i < json_array_size(engines); i++)
        result = add_seconds(json_array_get(engines, i), seconds, error);
    return result;
}

int cost_own_bytes(const json_t *status, double *bytes, struct error *error)
{
    char path[32];
    char line[256];

    snprintf(path, sizeof path, "/proc/%d/status", (pid_t)member_count(status, "pid"));
    FILE *file = fopen(path, "re");

    if (!file)
        return error_from_errno(error, "cannot read %s", path);
    *bytes = 0;
    while (fgets(line, sizeof line, file)) {
        const char *name = strtok(line, ":");
        const char *kibibytes = strtok(NULL, "");

        if (kibibytes && strcmp(name, "VmRSS") == 0)
            *bytes += strtod(kibibytes, NULL) * KIB;
        if (kibibytes && strcmp(name, "RssShmem") == 0)
            *bytes -= strtod(kibibytes, NULL) * KIB;
    }
    fclose(file);
    return 0;
}
