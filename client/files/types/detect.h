/* Finds out the type of a file, and has its reader open it. */
#pragma once

#include "client/files/types/file_type.h"

/* Give `opened` its name. What it holds afterwards is the caller's, after a failure too. */
int detect_and_open(struct opened_file *opened, const char *path,
                    const struct input_settings *wanted, struct error *error);
