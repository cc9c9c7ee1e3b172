/* Refuses flags of `process` that mean nothing for a source, or could mean two things. */
#pragma once

#include "client/ctl/process/setup.h"

/* Before the source's own settings are adopted. */
int check_flags(const struct setup *setup, const struct source *source, struct error *error);

/* After setup_complete(): where frames would be of a default size, a step across them means
 * nothing. */
int check_frames(const struct setup *setup, const struct source *source, struct error *error);

/* Refusals call keys by their flags. Where the one to blame came from the config, this says so. */
void blame_config(const struct setup *setup, struct error *error);
