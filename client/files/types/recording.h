/* Reads what `record` and `process` wrote, by the sidecar that stands beside it. */
#pragma once

#include "client/files/types/file_type.h"

/* Opens `opened->sidecar`, if the file at `path` has one. */
int recording_find(struct opened_file *opened, const char *path, struct error *error);

/* Whether the open sidecar says all about the file: a .npy, or raw bytes. */
bool recording_is_plain(const struct opened_file *opened);

/* Whether the file is to be read as its sidecar lists it. If not, that is closed. */
bool recording_applies(struct opened_file *opened, const struct source_request *request);

/* `file` is at its first byte if the recording is plain, and else was opened by its kind. */
int recording_open(struct opened_file *opened, const struct source_request *request,
                   struct error *error);

/* For transform = none: refuses a stored result that is more than its bare magnitudes or bins say.
 */
int recording_check_bins(const struct opened_file *opened, const struct source_request *request,
                         struct error *error);
