/* The record button: runs `sigpiped-ctl record` into one folder. */
#include "client/tools/view/recording.h"

#include "client/cli/messages.h"
#include "common/keys/key.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

int recording_allow(struct recording *recording, const char *folder, struct error *error)
{
    struct stat status;

    if (!realpath(folder, recording->folder) || stat(recording->folder, &status) < 0 ||
        access(recording->folder, W_OK) < 0)
        return error_from_errno(error, "cannot record into %s", folder);
    if (!S_ISDIR(status.st_mode))
        return error_set(error, -EINVAL, "--record-dir takes a folder, and %s is none", folder);
    return 0;
}

static void collect(struct recording *recording)
{
    recording->failed = subprocess_wait(&recording->child, &recording->said) < 0;
    if (*recording->said.text)
        fprintf(stderr, "%s\n", recording->said.text);
}

static bool is_running(struct recording *recording)
{
    siginfo_t ended = {0};

    if (recording->child.pid &&
        waitid(P_PID, (id_t)recording->child.pid, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 &&
        ended.si_pid)
        collect(recording);
    return recording->child.pid;
}

static int name_file(const char *folder, const char *stream, char path[PATH_MAX],
                     struct error *error)
{
    char when[sizeof "20270101-235959"];
    char again[sizeof "-4294967295"] = "";
    time_t now = time(NULL);
    struct tm local;

    strftime(when, sizeof when, "%Y%m%d-%H%M%S", localtime_r(&now, &local));
    for (unsigned count = 2;; count++) {
        if (snprintf(path, PATH_MAX, "%s/%s-%s%s.npy", folder, stream, when, again) >= PATH_MAX)
            return error_set(error, -ENAMETOOLONG, "the path of --record-dir is too long");
        if (access(path, F_OK) < 0)
            return 0;
        snprintf(again, sizeof again, "-%u", count);
    }
}

static int start(struct recording *recording, const char *stream, struct error *error)
{
    const char *words[] = {"record", "--runtime-dir", locate_runtime_dir(recording->runtime_dir),
                           "--",     stream,          recording->path,
                           NULL};

    if (is_running(recording))
        return error_set(error, -EINVAL, "a recording is running; stop it first");
    int result = name_file(recording->folder, stream, recording->path, error);

    recording->stopping = recording->failed = false;
    recording->said = (struct error){""};
    if (result == 0)
        result = subprocess_start(PROGRAM_CTL, words, -1, STDERR_FILENO, &recording->child, error);
    if (result < 0)
        *recording->path = '\0';
    return result;
}

int recording_start(struct recording *recording, const char *stream, struct error *error)
{
    if (!*recording->folder)
        return error_set(error, -EINVAL,
                         "to record, start sigpiped-ctl view with --record-dir and a folder");
    if (name_check(stream, error) < 0)
        return -EINVAL;
    pthread_mutex_lock(&recording->lock);
    int result = start(recording, stream, error);

    pthread_mutex_unlock(&recording->lock);
    return result;
}

/* Only once, since a second signal would end it with its file open. */
void recording_stop(struct recording *recording)
{
    pthread_mutex_lock(&recording->lock);
    if (is_running(recording) && !recording->stopping)
        kill(recording->child.pid, SIGTERM);
    recording->stopping = true;
    pthread_mutex_unlock(&recording->lock);
}

void recording_finish(struct recording *recording)
{
    recording_stop(recording);
    if (recording->child.pid)
        collect(recording);
}

json_t *recording_state(struct recording *recording)
{
    struct stat status = {0};

    pthread_mutex_lock(&recording->lock);
    bool running = is_running(recording);
    const char *slash = strrchr(recording->path, '/');

    stat(recording->path, &status);
    text_make_ascii(recording->said.text);
    json_t *state =
        json_pack("{sb sb ss sI sb ss}", "allowed", *recording->folder != '\0', "running", running,
                  "file", slash ? slash + 1 : "", "bytes", (json_int_t)status.st_size, "failed",
                  recording->failed, "said", recording->said.text);

    pthread_mutex_unlock(&recording->lock);
    return state;
}
