/* Finds out what kind of file a source is, and has it opened as that. */
#include "client/cli/paths.h"
#include "client/files/types/kinds.h"
#include "client/files/types/recording.h"
#include "client/files/types/sigmf.h"
#include "client/files/types/text.h"

#define RAW_REMEDY "If it does hold raw samples, give --raw"

static int open_raw(struct opened_file *opened, const struct source_request *request,
                    struct error *error)
{
    int result = infile_skip(opened->file, request->skip, "the bytes of --skip", error);

    opened->kind = "raw samples";
    infile_mark_samples(opened->file, SIZE_UNKNOWN);
    opened->bytes = infile_left(opened->file);
    return result;
}

/* Where the name alone says it, only libraries that know files with no signature get to try. */
static bool may_open_by_name(const struct file_kind *kind, const char *path)
{
    return kind->open == sound_open || kind->open == mat_open || kind->open == csv_open ||
           (kind->open == archive_open && path_ends_with(path, ".sigmf"));
}

static const struct file_kind *find_kind(struct opened_file *opened,
                                         const struct source_request *request, bool *is_sure)
{
    const struct file_kind *kind = kind_by_content(opened->file);
    const struct file_kind *named = kind_by_name(opened->path);

    *is_sure = kind;
    if (kind && !kind->open && strcasestr(basename(opened->path), ".sigmf."))
        return kind_by_name(".sigmf");
    if (kind && named && kind->open == mat_open && named->open == sound_open)
        return named;
    if (kind || named)
        return kind ? kind : named;
    /* A header that is to be skipped may well be text. */
    *is_sure = !request->skip &&
               text_begins(opened->file, settings_given(&request->input->base, "format"));
    return *is_sure ? kind_by_name(".csv") : NULL;
}

static int refuse_raw_flags(const struct source_request *request, const char *kind,
                            struct error *error)
{
    if (!request->skip && !request->frame_stride)
        return 0;
    return error_set(error, -EINVAL, "--%s is for raw samples, and this is %s. " RAW_REMEDY,
                     request->skip ? "skip" : "frame-stride", kind);
}

static int open_by_kind(struct opened_file *opened, const struct source_request *request,
                        struct error *error)
{
    bool is_sure = false;
    const struct file_kind *kind = request->raw ? NULL : find_kind(opened, request, &is_sure);

    if (!kind)
        return open_raw(opened, request, error);
    if (infile_peek(opened->file, 0) == EOF)
        return error_set(error, -ENODATA, "the file is empty");
    if (!kind->open)
        return error_set(error, -EBADMSG, "%s %s, which is not read; %s. " RAW_REMEDY,
                         is_sure ? "this is" : "by its name this is", kind->name, kind->remedy);
    if (!is_sure && !may_open_by_name(kind, opened->path))
        return error_set(error, -EBADMSG,
                         "by its name this is %s, but it does not begin as that does, or is cut "
                         "short. " RAW_REMEDY,
                         kind->name);
    opened->kind = kind->name;
    opened->bytes = infile_left(opened->file);
    int result = refuse_raw_flags(request, kind->name, error);

    if (result == 0)
        result = kind->open(opened, request, error);
    /* Only a guess says that a file with no such name is text. */
    if (kind->open != csv_open || kind == kind_by_name(opened->path))
        return result;
    if (result == 0 && settings_given(&request->input->base, "format") &&
        request->input->format.type != SAMPLE_F64)
        result = error_set(error, -EINVAL, "this is plain text, whose numbers are f64 and not %s",
                           format_name(request->input->format));
    if (result == -EBADMSG || result == -EINVAL)
        error_format(error, "%s. " RAW_REMEDY, error->text);
    return result;
}

static int open_samples(struct opened_file *opened, const struct source_request *request,
                        struct error *error)
{
    bool is_plain = recording_is_plain(opened);
    bool is_pair = !request->raw && !is_plain && sigmf_stem_length(opened->path);
    int result = is_pair ? sigmf_open(opened, opened->path, error)
                         : opened_open(opened, opened->path, error);

    opened->kind = is_pair ? "SigMF" : "a recording";
    if (result < 0)
        return result;
    return is_plain || is_pair ? refuse_raw_flags(request, opened->kind, error)
                               : open_by_kind(opened, request, error);
}

int detect_and_open(struct opened_file *opened, const char *path,
                    const struct source_request *request, struct error *error)
{
    struct source_request own = *request;
    int result = request->raw ? 0 : recording_find(opened, path, error);

    opened->path = path;
    if (result == 0 && request->takes_bins)
        result = recording_check_bins(opened, request, error);
    own.as_stored = result == 0 && recording_applies(opened, request);
    if (own.as_stored && !recording_is_plain(opened))
        own.variable = NULL;
    if (result == 0)
        result = open_samples(opened, &own, error);
    if (result == 0 && (own.variable || own.transpose) && !opened->metadata.is_array)
        return error_set(error, -EINVAL, "--%s is for arrays, and this is %s",
                         own.variable ? "variable" : "transpose", opened->kind);
    if (result == 0 && own.as_stored)
        result = recording_open(opened, request, error);
    opened->metadata.can_rewind = !opened->file || opened->file->seekable;
    return result;
}
