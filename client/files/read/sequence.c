/* Opens the files of a source one after the other, and checks that they belong together. */
#include "client/files/read/sequence.h"

#include "client/cli/messages.h"
#include "client/cli/paths.h"
#include "client/cli/stop.h"
#include "client/files/types/sigmf.h"

#include <unistd.h>

static const char *name_of(const char *path)
{
    return path_is_dash(path) ? "standard input" : path;
}

static int open_file(struct sequence *sequence, size_t index, struct error *error)
{
    opened_close(&sequence->opened);
    sequence->index = index;
    sequence->opened.lister = &sequence->lister;
    sequence->opened.name = name_of(sequence->paths[index]);
    return detect_and_open(&sequence->opened, sequence->paths[index], &sequence->request, error);
}

static int check_end(struct sequence *sequence, const char *name, struct error *error)
{
    uint64_t bytes = sequence->joined_bytes;

    if (!sequence->line_bytes && 8 * bytes % sequence->sample_bits)
        return error_set(error, -EBADMSG, "it cannot follow %s, which ends inside a sample", name);
    if (sequence->line_bytes && bytes % sequence->line_bytes && !sequence->told_of_cut) {
        print_message("%s: it ends inside a line, which goes on in the next file", name);
        sequence->told_of_cut = true;
    }
    return 0;
}

static int64_t read_joined(struct reader *reader, void *data, size_t size, struct error *error)
{
    struct sequence *sequence = (struct sequence *)reader;

    for (size_t done = 0;;) {
        const struct opened_file *opened = &sequence->opened;
        const char *name = opened->name;
        int64_t got =
            opened->samples->read(opened->samples, (char *)data + done, size - done, error);

        if (got < 0)
            return got;
        done += (size_t)got;
        sequence->joined_bytes += (uint64_t)got;
        int result = done == size || stop_requested() ? 0 : sequence_next(sequence, error);

        if (result <= 0)
            return result < 0 ? result : (int64_t)done;
        if ((result = check_end(sequence, name, error)) < 0)
            return result;
    }
}

/* A name that was mistyped shows now, and not after hours. */
static int check_paths(struct sequence *sequence, struct error *error)
{
    for (size_t i = 1; i < sequence->count; i++) {
        const char *path = sequence->paths[i];

        if (path_is_dash(path) || access(path, R_OK) == 0 ||
            (sigmf_stem_length(path) == strlen(path)))
            continue;
        sequence->opened.name = path;
        return error_from_errno(error, "cannot open");
    }
    return 0;
}

int sequence_open(struct sequence *sequence, const char *const *paths, size_t count,
                  const struct source_request *request, struct error *error)
{
    struct metadata *metadata = &sequence->metadata;

    sequence->joined.read = read_joined;
    sequence->paths = paths;
    sequence->count = count;
    sequence->input = *request->input;
    sequence->request = *request;
    sequence->request.input = &sequence->input;
    int result = check_paths(sequence, error);

    if (result == 0)
        result = open_file(sequence, 0, error);
    if (result < 0)
        return result;
    *metadata = sequence->opened.metadata;
    json_incref(metadata->decode);
    if (count == 1)
        return 0;
    metadata->is_stack |= metadata->framing == FRAMING_LINES;
    if (sequence->opened.sidecar.file)
        metadata->frame_lines = sequence->opened.sidecar.geometry.lines;
    return 0;
}

void sequence_close(struct sequence *sequence)
{
    opened_close(&sequence->opened);
    lister_close(&sequence->lister);
    json_decref(sequence->metadata.decode);
}

/* A pattern such as NAME.sigmf-* names one recording twice. */
static size_t next_index(const struct sequence *sequence)
{
    size_t next = sequence->index + 1;

    if (next >= sequence->count)
        return next;
    const char *path = sequence->paths[sequence->index];
    size_t stem = sigmf_stem_length(path);

    return next + (stem && sigmf_stem_length(sequence->paths[next]) == stem &&
                   strncmp(path, sequence->paths[next], stem) == 0 &&
                   strcmp(path, sequence->paths[next]) != 0);
}

bool sequence_has_more(const struct sequence *sequence)
{
    return sequence->opened.may_go_on || next_index(sequence) < sequence->count;
}

int sequence_next(struct sequence *sequence, struct error *error)
{
    struct opened_file *opened = &sequence->opened;
    int result = opened->may_go_on ? npy_open_next(opened, &sequence->request, error) : 0;

    if (result == 0 && next_index(sequence) >= sequence->count)
        return 0;
    sequence->has_moved = true;
    if (result == 0)
        result = open_file(sequence, next_index(sequence), error);
    if (result < 0)
        return result;
    const char *key = metadata_difference(&sequence->metadata, &opened->metadata);

    if (key)
        return error_set(error, -EBADMSG,
                         "it cannot follow the start of %s, since they differ in %s",
                         name_of(sequence->paths[0]), key);
    sequence->metadata.missed_at_end = opened->metadata.missed_at_end;
    sequence_on_idle(sequence, sequence->on_idle);
    return 1;
}

int sequence_rewind(struct sequence *sequence, struct error *error)
{
    sequence->joined_bytes = 0;
    sequence->opened.sidecar.taken = 0;
    return sequence->has_moved ? open_file(sequence, 0, error)
                               : reader_rewind_all(sequence->opened.samples, error);
}

bool sequence_reads(const struct sequence *sequence, const struct stat *file)
{
    const struct opened_file *opened = &sequence->opened;
    struct stat status;

    for (size_t i = 0; i < sequence->count; i++)
        if (stat(sequence->paths[i], &status) == 0 && is_same_file(&status, file))
            return true;
    return is_same_file(&opened->identity, file) || is_same_file(&opened->json, file) ||
           is_same_file(&opened->companion, file);
}

void sequence_on_idle(struct sequence *sequence, struct idle_callback on_idle)
{
    sequence->on_idle = on_idle;
    if (sequence->opened.file)
        sequence->opened.file->on_idle = on_idle;
    if (sequence->opened.whole)
        sequence->opened.whole->on_idle = on_idle;
}
