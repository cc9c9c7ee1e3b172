/* Answers sigpiped-ctl's requests, and completes a recording if that is killed. */
#include "client/tools/write/serve.h"

#include "client/cli/members.h"
#include "client/files/description.h"
#include "common/ipc/message.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

int contents_settle(const struct contents *contents, struct error *error)
{
    return contents->job->live && contents->bytes ? outfile_sync(&contents->file, error) : 0;
}

const char *contents_columns(const struct contents *contents, struct error *text)
{
    *text->text = '\0';
    FOR_EACH_ITEM (name, json_object_get(contents->description, "detections"), "columns")
        error_format(text, "%s%s%s", text->text, *text->text ? " " : "", json_string_value(name));
    return *text->text ? text->text : NULL;
}

const char *contents_channels(const struct contents *contents)
{
    return dimension_of_channels(contents->description).is_stokes ? "I Q U V" : NULL;
}

static int take_job(struct contents *contents, struct error *error)
{
    struct message_fds fds = {0};
    enum write_request request;
    struct stat status;

    if (message_receive(STDIN_FILENO, &request, sizeof request, &fds) < 0 || fds.count < 2 ||
        fstat(fds.items[0], &status) < 0)
        return error_set(error, -EINVAL, "this program is for sigpiped-ctl to start");
    const struct write_job *job =
        mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_SHARED, fds.items[0], 0);

    if (job == MAP_FAILED)
        return error_from_errno(error, "cannot map memory");
    contents->job = job;
    contents->file = (struct outfile){job->name, .fd = STDOUT_FILENO};
    contents->frames = (struct outfile){job->name, .fd = fds.items[1]};
    contents->numbers = (struct infile){.fd = fds.count > 2 ? fds.items[2] : -1};
    contents->description = json_loads(job->description, 0, NULL);
    return contents->description ? 0 : error_set(error, -ENOMEM, "out of memory");
}

static void describe(struct contents *contents, uint64_t bytes, bool has_tail)
{
    const struct write_job *job = contents->job;

    contents->bytes = bytes;
    contents->has_tail = has_tail;
    array_shape(&job->geometry, job->form, bytes, &contents->array);
    dimensions_of_array(contents->description, &job->geometry, job->form, !job->is_uneven,
                        contents->dimensions);
    contents->volume = job->volume;
    array_split_volumes(&contents->array, contents->volume);
    if (contents->volume)
        dimensions_split_volumes(contents->dimensions);
    dimensions_beside(contents->description, contents->beside);
    if (contents->numbers.fd < 0)
        return;
    if (description_is_list(contents->description))
        contents->dimensions[0] = (struct dimension){"frame", "", .has_scale = true};
    else
        contents->dimensions[0] = dimension_of_lines(contents->description, !job->lost_time);
    contents->dimensions[0].spool = &contents->numbers;
}

/* Part of a frame, or of a tail. */
static int cut_off_rest(const struct contents *contents, struct error *error)
{
    return outfile_truncate(&contents->file, contents->job->offset + contents->bytes, error);
}

/* Returns an enum write_answer. */
static int finish(struct contents *contents, contents_writer *write_contents, struct error *error)
{
    describe(contents, contents->job->bytes, true);
    if (!contents->job->live)
        return write_contents(contents, error);
    int result = cut_off_rest(contents, error);

    if (result == 0)
        result = write_contents(contents, error);
    if (result != -ENOSPC && result != -EDQUOT && result != -EFBIG)
        return result;
    contents->has_tail = false;
    result = cut_off_rest(contents, error);
    if (result == 0)
        result = write_contents(contents, error);
    return result < 0 ? result : WRITE_NO_TAIL;
}

static bool answer(int result)
{
    enum write_answer told = (enum write_answer)result;

    return message_send(STDIN_FILENO, &told, sizeof told, NULL) == 0;
}

static int run(struct contents *contents, contents_writer *write_contents, struct error *error)
{
    enum write_request request = WRITE_START;
    int result = take_job(contents, error);

    while (result == 0 && request != WRITE_FINISH) {
        describe(contents, contents->job->bytes, false);
        result = contents->job->live ? write_contents(contents, error) : 0;
        if (result < 0)
            return result;
        answer(WRITE_DONE);
        if (message_receive(STDIN_FILENO, &request, sizeof request, NULL) >= 0)
            continue;
        if (!contents->job->live)
            return 0;
        request = WRITE_FINISH;
    }
    if (result == 0)
        result = finish(contents, write_contents, error);
    /* With nobody left to publish it, a result must not stay behind. */
    if (result >= 0 && !answer(result) && *contents->job->hidden)
        unlink(contents->job->hidden);
    return result;
}

int serve(contents_writer *write_contents)
{
    static struct contents contents;
    struct error error = {""};

    setsid(); /* what ends the recorder's process group spares this */
    signal(SIGXFSZ, SIG_IGN);
    if (run(&contents, write_contents, &error) >= 0)
        return 0;
    fprintf(stderr, "%s\n", error.text);
    return EXIT_FAILED;
}
