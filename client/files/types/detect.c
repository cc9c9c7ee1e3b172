/* The table of file types. */
#include "client/cli/paths.h"
#include "client/files/types/file_type.h"

/* The first row that fits decides. A file that fits none is raw samples. */
static const struct file_type {
    const char *suffix; /* NULL: any name */
    const char *start;  /* for infile_begins_with(), up to INFILE_PEEK_BYTES */
    file_type_open *open;
    const char *refusal; /* of a type that would give nonsense if it were read as raw samples */
} types[] = {
    {NULL, NPY_MAGIC, npy_open, NULL},
    {NULL, "RIFF????WAVE", wav_open, NULL},
    {NULL, "RIFX????WAVE", wav_open, NULL},
    {NULL, "RF64????WAVE", wav_open, NULL},
    {NULL, "BW64????WAVE", wav_open, NULL},
    {".npy", "", NULL, "this is named .npy, but does not begin as one; for raw samples, rename it"},
    {".wav", "", NULL, "this is named .wav, but has no WAV header; for raw samples, rename it"},
    {".sigmf", "", NULL, "SigMF archives are not read; unpack it with tar -xf"},
    {".npz", "PK", NULL, ".npz archives are not read; unpack it with unzip, and name a .npy"},
    {".png", "\x89PNG", NULL, "PNG pictures are not read; save the samples as .npy or raw"},
    {".flac", "fLaC", NULL, "FLAC is not read; convert it to WAV"},
    {".gz", "\x1f\x8b", NULL, "compressed files are not read; pipe it in through zcat"},
};

int detect_and_open(struct opened_file *opened, const char *path,
                    const struct input_settings *wanted, struct error *error)
{
    /* Two types are known by a file beside this one. */
    int result = sigmf_open(opened, path, error);

    if (result == 0)
        result = infile_open(path, &opened->file, error);
    opened->samples = opened->file ? &opened->file->reader : NULL;
    if (result == 0 && opened->file && !path_is_dash(path) && opened->file->seekable)
        result = recording_open(opened, path, error);
    if (result != 0)
        return result < 0 ? result : 0;
    for (const struct file_type *type = types; type < types + COUNT_OF(types); type++) {
        if ((type->suffix && !path_ends_with(path, type->suffix)) ||
            !infile_begins_with(opened->file, type->start))
            continue;
        if (type->open)
            return type->open(opened, wanted, error);
        return error_set(error, -EBADMSG, "%s",
                         infile_left(opened->file) ? type->refusal : "the file is empty");
    }
    opened->bytes = infile_left(opened->file);
    return 0;
}
