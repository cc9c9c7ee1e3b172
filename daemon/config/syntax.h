/* Takes one line of a config file apart. */
#pragma once

#include "common/base/error.h"
#include "common/text/text.h"

struct config_line {
    enum {
        LINE_BLANK,
        LINE_TITLE,
        LINE_KEY
    } kind;
    char key[TEXT_QUOTED_BYTES + 1]; /* longer than any that is valid */
    struct text text;                /* the section's title, or the key's value */
};

int config_line_parse(struct text text, struct config_line *line, struct error *error);
