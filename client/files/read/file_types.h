/* What the reader of each kind of file fills in, for source.c to cut into frames. */
#pragma once

#include "client/files/read/infile.h"
#include "client/files/read/source.h"

#include <limits.h>

struct sidecar_reader;

struct opened {
    const char *name; /* for messages */
    struct metadata metadata;
    struct infile *file;
    struct stat companion; /* of the sidecar or SigMF metadata that was read too */
    /* Each may be NULL. The samples come through those that are not, in this order. */
    struct reader *reordered;
    struct reader *converted;
    uint64_t bytes;                /* of the samples as they come out, or SIZE_UNKNOWN */
    struct sidecar_reader *frames; /* a recording's */
};

/* These two are given `file` open at its first byte. */
int npy_open(struct opened *opened, const struct input_settings *wanted, struct error *error);
int wav_open(struct opened *opened, const struct input_settings *wanted, struct error *error);

/* The same. Returns 1, or 0 where `path` has no sidecar, and then nothing has been read. */
int recording_open(struct opened *opened, const char *path, struct error *error);

/* Opens `file` itself. Returns 1, or 0 where `path` does not name a SigMF pair. */
int sigmf_open(struct opened *opened, const char *path, struct error *error);

struct npy_header;

/* Reads a .npy header, and leaves `file` at the first item. */
int npy_take_header(struct infile *file, struct npy_header *header, struct error *error);

/* Notes that integers are fractions of full scale, as in WAV and SigMF. */
void metadata_set_full_scale(struct metadata *metadata);

/* Whether the user asks for the values of a real format to be read in pairs, as I and Q. */
bool metadata_wanted_as_pairs(const struct metadata *metadata, const struct input_settings *wanted);

/* Checks the metadata against a destination of this geometry. -EINVAL names the field. */
int metadata_check(const struct metadata *metadata, const struct destination *destination,
                   const struct geometry *geometry, struct error *error);
