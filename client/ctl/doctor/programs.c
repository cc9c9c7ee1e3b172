/* What sigpipe's own programs find when they are tried. None of it needs the daemon to run. */
#include "client/ctl/doctor/checks.h"

#include "client/cli/control.h"
#include "client/cli/members.h"
#include "client/cli/private_daemon.h"
#include "client/cli/subprocess.h"
#include "client/ctl/bench/bare_test.h"
#include "client/ctl/bench/workload.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#define TIMEOUT_S 60
#define SLOW_LINK_BYTES_PER_S 2e9 /* under what four lanes of PCIe 3 carry */

/* Packed and complex input, the fused kernel and the general path, and an average. */
#define SELF_TEST_STREAMS                                                                          \
    "[input camera]\nformat = mono12p\nsamples = 2048\nlines = 100\nslots = 2\nmax_latest = 0\n"   \
    "[input radio]\nformat = cs16\nsamples = 1009\nlines = 100\nslots = 2\nmax_latest = 0\n"       \
    "[pipeline packed]\ninput = camera\nscale = db\nslots = 2\nmax_latest = 0\n"                   \
    "[pipeline prime]\ninput = radio\naverage = 8\nslots = 2\nmax_latest = 0\n"

void check_cuda(struct doctor *doctor)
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
        doctor_report(doctor, VERDICT_OK, "cuda", "%s", said.text);
    else if (is_absent && !doctor->has_driver)
        doctor_report(doctor, VERDICT_NOTE, "cuda",
                      "`engine = auto` takes the CPU, and `cuda` cannot start: %s", said.text);
    else if (result == -ENOENT)
        doctor_report(doctor, VERDICT_FAIL, "cuda",
                      "%s, so the GPU is not used; install sigpipe's CUDA package, or build with "
                      "nvcc",
                      said.text);
    else
        doctor_report(doctor, VERDICT_FAIL, "cuda", "%s%s", said.text,
                      result == -ETIMEDOUT ? "; look for Xid in dmesg, and reboot" : "");
}

void check_link_speed(struct doctor *doctor)
{
    struct workload workload;
    struct error error;
    double seconds;

    if (workload_make(WORKLOAD_REFERENCE, 0, &workload, &error) < 0 ||
        bare_measure(ENGINE_CUDA, doctor->device, "copy-both", workload.recipe, &seconds, &error) <
            0) {
        doctor_report(doctor, VERDICT_FAIL, "link", "%s", error.text);
    } else {
        const struct geometry *input = &workload.recipe->contract.input;
        double rate = (double)geometry_bytes(input, input->lines) / seconds;

        doctor_report(doctor, rate < SLOW_LINK_BYTES_PER_S ? VERDICT_NOTE : VERDICT_OK, "link",
                      "copies run at %.1f GB/s each way at once%s", rate / 1e9,
                      rate < SLOW_LINK_BYTES_PER_S
                          ? ". That is slow: stop other users of the GPU, and check its slot or, "
                            "on a Jetson, its power mode (nvpmodel)"
                          : "");
    }
    workload_free(&workload);
}

/* A daemon becomes ready only once its engine has passed the test of every pipeline. */
void check_self_test(struct doctor *doctor, enum engine_choice engine)
{
    const char *kind = engine == ENGINE_CUDA ? "cuda" : "cpu";
    char text[sizeof SELF_TEST_STREAMS + 64];
    struct private_daemon *daemon = NULL;
    struct error error;

    snprintf(text, sizeof text, "[daemon]\nengine = %s\ndevices = %u\n" SELF_TEST_STREAMS, kind,
             doctor->device);
    if (private_daemon_start(&(struct private_config){.text = text}, &daemon, &error) < 0)
        doctor_report(doctor, VERDICT_FAIL, "self-test", "%s", error.text);
    else
        doctor_report(doctor, VERDICT_OK, "self-test", "the %s engine agrees with float64", kind);
    private_daemon_stop(daemon);
}

void check_config(struct doctor *doctor)
{
    const char *path = doctor->config ? doctor->config : DEFAULT_CONFIG;
    struct error said;

    if (!doctor->config && access(path, R_OK) != 0)
        doctor_report(doctor, VERDICT_NOTE, "config", "%s: %s; --config names another", path,
                      strerror(errno));
    else if (subprocess_run(PROGRAM_DAEMON, (const char *[]){"--check", "--config", path, NULL}, -1,
                            TIMEOUT_S, &said) < 0)
        doctor_report(doctor, VERDICT_FAIL, "config", "%s", said.text);
    else if (!doctor->gpu_works && strstr(said.text, CHECK_NEEDS_GPU))
        doctor_report(doctor, VERDICT_FAIL, "config",
                      "%s has `engine = cuda`, and no GPU works here, so the daemon cannot start; "
                      "mend that, or set `engine = auto`",
                      path);
    else
        doctor_report(doctor, VERDICT_OK, "config", "%s is valid, and fits the memory", path);
}

void check_daemon(struct doctor *doctor)
{
    json_t *health = NULL;
    const json_t *problem;
    struct error error;
    size_t i;
    int result = control_ask(doctor->runtime_dir, "health", NULL, &health, &error);

    if (result < 0)
        doctor_report(doctor, result == -ECONNREFUSED ? VERDICT_NOTE : VERDICT_FAIL, "daemon", "%s",
                      error.text);
    else if (json_is_true(json_object_get(health, "healthy")))
        doctor_report(doctor, VERDICT_OK, "daemon", "it runs, and is healthy");
    json_array_foreach (json_object_get(health, "problems"), i, problem)
        doctor_report(doctor, VERDICT_FAIL, "daemon", "%s", member_text(problem, "message"));
    json_decref(health);
}
