/* The table of keys, which everything else in this folder is driven by. */
#pragma once

#include "common/settings/flags.h"

#define MOST_KEYS 64 /* `given` has a bit for each */

/* What a field holds. */
enum value_type {
    VALUE_COUNT,   /* uint32_t */
    VALUE_BYTES,   /* uint64_t */
    VALUE_REAL,    /* double */
    VALUE_CHOICE,  /* an enum */
    VALUE_FORMAT,  /* struct format_value */
    VALUE_NAME,    /* char[NAME_BYTES] */
    VALUE_NAMES,   /* struct name_list, of clients */
    VALUE_USERS,   /* struct name_list, of users and groups */
    VALUE_INDICES, /* struct index_list */
    VALUE_REALS,   /* struct table */
    VALUE_RANGE,   /* struct span */
    VALUE_SLICE,   /* struct span, of whole numbers, where either end may be left out */
    VALUE_METHOD,  /* struct method */
};

/* What follows a choice's name and a colon. */
enum argument {
    ARGUMENT_NONE,
    ARGUMENT_COUNT,
    ARGUMENT_REAL,
    ARGUMENT_REALS,
    ARGUMENT_TABLE,
    ARGUMENT_COMPLEX_TABLE, /* real or complex */
};

/* The choice that a bare path stands for. */
#define CHOICE_TABLE "table"
#define UNNAMED_TABLE "<FILE>" /* printed for a table's path, and refused where it is read */

/* Its place in its list is its value. A list ends with a NULL name. */
struct choice {
    const char *name;
    enum argument argument;
    const char *placeholder; /* for the argument, in help */
    double low;
    double high;
};

struct key {
    const char *name;
    enum key_group group;
    unsigned sections; /* 1 << enum section, for each that has the key */
    size_t offset;     /* of its field, from the start of the section's settings */
    enum value_type type;
    double low; /* of each number */
    double high;
    size_t most_items;            /* of a list */
    const struct choice *choices; /* of a choice or a method */
    const char *placeholder;      /* for the value, in help */
    const char *blank;            /* the word, if any, for a field that is all zeros */
    const char *preset;           /* the default; NULL: the key must be given */
    const char *help;
};

extern const struct key keys[];
extern const size_t key_count;

static inline bool key_is_in(const struct key *key, enum section section)
{
    return key->sections & (1U << section);
}

static inline uint64_t key_bit(const struct key *key)
{
    return UINT64_C(1) << (key - keys);
}

/* Whether the blank is a word, such as "auto", rather than a value like any other, such as "1". */
static inline bool key_has_word(const struct key *key)
{
    return key->blank && key->blank[0] >= 'a';
}

/* In any section; NULL where there is none. */
const struct key *key_find(const char *name);

/* Finds a key of `section`, or says what is nearest or where the key belongs: -ENOENT. */
int key_lookup(enum section section, const char *name, const struct key **key, struct error *error);

/* Prints what the key takes, such as "N, all", with `between` between the alternatives. */
void key_print_syntax(const struct key *key, const char *between, FILE *file);

/* A heading for the keys of one group. */
const char *key_group_title(enum key_group group);
