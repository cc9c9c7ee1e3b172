/* The table of containers, and those that need only a few lines. */
#include "client/files/write/containers.h"

#include "client/cli/paths.h"

static int begin_raw(struct sink_output *output, struct error *error)
{
    return output->options.live ? array_start_trimmer(&output->array, error) : 0;
}

const struct container raw_container = {"raw", .begin = begin_raw};

/* The header lies within one page, so a kill cannot cut this write in two. */
static int write_npy_header(void *context, struct array_size size, struct error *error)
{
    const struct array *array = context;
    struct npy_header header;
    char bytes[NPY_HEADER_BYTES];

    array_shape(&array->geometry, array->form, size.bytes, &header);
    array_split_volumes(&header, array->volume);
    npy_format_header(&header, bytes);
    return outfile_write_at(array->file, bytes, sizeof bytes, 0, error);
}

static int begin_npy(struct sink_output *output, struct error *error)
{
    output->array.form = output_array_form(output);
    return array_begin(&output->array, NPY_HEADER_BYTES, write_npy_header, &output->array, error);
}

static const struct container npy_container = {"npy", {".npy"}, .begin = begin_npy};

static int begin_picture(struct sink_output *output, struct error *error)
{
    const struct sink_content *content = &output->content;
    int result = output_refuse_lists(output, "a picture", error);

    output->options.picture.has_frames = output_array_form(output) == ARRAY_FRAMES;
    if (result == 0)
        result = output_new_state(output, sizeof(struct picture *), error);
    return result < 0
               ? result
               : picture_new(&output->file, &output->options.picture, content->description,
                             &content->geometry, content->expected_lines, output->state, error);
}

static struct picture *picture_of(const struct sink_output *output)
{
    return *(struct picture **)output->state;
}

static int append_to_picture(struct sink_output *output, const struct sigpipe_frame *frames,
                             size_t count, struct error *error)
{
    int result = 0;

    for (size_t i = 0; i < count && result == 0; i++) {
        result = picture_add(picture_of(output), &frames[i], error);
        output->array.size.frames++;
        output->array.size.lines += frames[i].lines;
    }
    return result;
}

static int finish_picture(struct sink_output *output, struct error *error)
{
    return picture_write(picture_of(output), &output->shown, error);
}

static void close_picture(struct sink_output *output)
{
    picture_free(picture_of(output));
}

#define PICTURE(kind)                                                                              \
    (&(const struct container){kind,                                                               \
                               {"." kind},                                                         \
                               "a picture cannot grow; take one with snapshot",                    \
                               .begin = begin_picture,                                             \
                               .append = append_to_picture,                                        \
                               .finish = finish_picture,                                           \
                               .close = close_picture})

static const struct container *const containers[] = {
    &npy_container,   &hdf5_container, &mat_container, &tiff_container, &csv_container,
    &sigmf_container, &wav_container,  PICTURE("png"), PICTURE("svg"),  PICTURE("pdf"),
};

/* Endings by which other programs would take raw bytes for something else. */
static const char *const foreign_suffixes[] = {
    /* pictures and films */
    ".jpg", ".jpeg", ".jp2", ".jxl", ".gif", ".bmp", ".webp", ".heic", ".avif", ".pgm", ".ppm",
    ".pnm", ".pfm", ".tga", ".exr", ".eps", ".ps", ".dng", ".btf", ".tf8", ".fig", ".mp4", ".mkv",
    ".avi", ".mov", ".webm", ".mpg", ".mpeg", ".wmv",
    /* sound */
    ".flac", ".mp3", ".ogg", ".oga", ".opus", ".m4a", ".aac", ".aif", ".aiff", ".aifc", ".au",
    ".caf", ".w64", ".rf64", ".bwf", ".wma",
    /* text and tables */
    ".txt", ".tsv", ".json", ".jsonl", ".xml", ".yaml", ".yml", ".html", ".htm", ".md", ".xls",
    ".xlsx", ".ods", ".doc", ".docx", ".pptx", ".parquet", ".feather", ".arrow", ".sqlite", ".db",
    /* arrays and measurements */
    ".npz", ".pkl", ".pickle", ".pt", ".pth", ".safetensors", ".zarr", ".fits", ".fit", ".fts",
    ".nc", ".nc4", ".cdf", ".hdf", ".h4", ".nxs", ".nii", ".nrrd", ".mha", ".mhd", ".mrc", ".vtk",
    ".dcm", ".tdms", ".mf4", ".uff", ".unv", ".dada", ".fil", ".vdif", ".sgy", ".segy", ".sigmf",
    ".sigmf-collection",
    /* archives */
    ".gz", ".tgz", ".bz2", ".xz", ".zst", ".lz4", ".zip", ".7z", ".rar", ".tar"};

static int refuse(const char *path, const char *cause, bool live, struct error *error)
{
    return error_set(error, -EINVAL,
                     "%s: %s. The name may end in %s, or in .raw or .bin for the bare bytes", path,
                     cause,
                     live ? ".npy, .h5, .tif, .csv, .sigmf-meta or .wav"
                          : ".npy, .h5, .mat, .tif, .csv, .png, .svg or .pdf");
}

int container_find(const char *path, bool live, const struct container **container,
                   struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(containers); i++) {
        const struct container *known = *container = containers[i];

        for (size_t k = 0; k < COUNT_OF(known->suffixes) && known->suffixes[k]; k++)
            if (path_ends_with(path, known->suffixes[k]))
                return live && known->not_live ? refuse(path, known->not_live, live, error) : 0;
    }
    *container = &raw_container;
    for (size_t i = 0; i < COUNT_OF(foreign_suffixes); i++) {
        struct error cause;

        if (!path_ends_with(path, foreign_suffixes[i]))
            continue;
        error_format(&cause, "sigpipe writes no %s files", foreign_suffixes[i]);
        return refuse(path, cause.text, live, error);
    }
    return 0;
}
