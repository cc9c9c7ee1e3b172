/* One key's value: read from text, printed as text that reads back the same, and released. */
#pragma once

#include "common/format/format.h"
#include "common/keys/key.h"

/* The fields `format` and `format_bits` of an input. */
struct format_value {
    struct format format;
    uint32_t bits;
};

/* Any field. Each member starts where the union does, so a field is a copy of its first bytes. */
union value {
    char name[NAME_BYTES]; /* the largest, first, so that {0} clears them all */
    uint32_t count;
    uint64_t bytes;
    double real;
    uint32_t choice;
    struct format_value format;
    struct name_list names;
    struct index_list indices;
    struct table reals;
    struct span span;
    struct method method;
};

/* A view of the field, which still owns its memory. */
union value value_get(const struct key *key, const struct settings *settings);

/* Releases the field's old value, and gives it this one's memory. */
void value_put(const struct key *key, struct settings *settings, const union value *value);

void value_release(const struct key *key, union value *value);

/* Whether `key->blank` is the way to write it. */
bool value_is_blank(const struct key *key, const union value *value);

/* `value` starts as zeros, and is released by the caller even after a failure. */
int value_parse(const struct key *key, const char *text, const char *directory, union value *value,
                struct error *error);

/* Whether its numbers came from a file, so that text cannot hold it. */
bool value_is_table(const struct key *key, const union value *value);

/* For all but tables. The caller frees the text; NULL without memory. */
char *value_to_text(const struct key *key, const union value *value);
