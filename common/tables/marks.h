/* Watches the points and commas in the numbers of a text, which may set apart thousands. */
#pragma once

#include "common/base/error.h"
#include "common/text/text.h"

/* How one of the two decimal marks is used across the values. */
struct mark_use {
    size_t line; /* of its first use; 0: none */
    char cell[TEXT_QUOTED_BYTES + 1];
    bool surely_decimal; /* somewhere it cannot be setting thousands apart */
};

struct marks {
    struct mark_use point;
    struct mark_use comma;
    bool has_hundreds; /* a value of three digits and no mark */
};

void marks_note(struct marks *marks, struct text cell, size_t line);

/* Refuses marks that could mean two things. `separator` stands between the cells. */
int marks_check(const struct marks *marks, char separator, struct error *error);
