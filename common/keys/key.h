/* What a key is: a setting's name, place, type, range, default and help. */
#pragma once

#include "common/base/limits.h"
#include "common/tables/table.h"
#include "common/text/text.h"

#include <sys/types.h>

enum section {
    SECTION_DAEMON,
    SECTION_INPUT,
    SECTION_PIPELINE,
};

/*
 * The first member of each section's settings, and what common/settings/settings.h takes:
 *
 *     struct input_settings input;
 *
 *     input_settings_init(&input);
 *     result = settings_set(&input.base, "format", "mono12p", ".", &error);
 *     settings_free(&input.base);
 *
 * Read the fields freely. Change them through those functions, which check each value.
 */
struct settings {
    enum section section;
    uint64_t given; /* a bit for each key of the section */
};

struct index_list {
    uint32_t *items;
    size_t count;
};

struct name_list {
    char (*items)[NAME_BYTES];
    size_t count;
};

/* `low:high`. Both are 0 where there is none; `bins = a:` has an infinite `high`. */
struct span {
    double low;
    double high;
};

/* How a step is done, with the numbers after its colon or in its file. */
struct method {
    uint32_t kind; /* of the step's own enum */
    struct table numbers;
    dev_t device; /* these two name that file; 0 where none was read */
    ino_t inode;
};

/* Sets of keys, as help and the reference page list them. */
enum key_group {
    KEYS_DAEMON = 1 << 0,
    KEYS_FRAME = 1 << 1,  /* an input's format, shape and rates */
    KEYS_DECODE = 1 << 2, /* how an input's codes become values */
    KEYS_CHAIN = 1 << 3,  /* a pipeline's steps */
    KEYS_STREAM = 1 << 4, /* what only a running daemon needs: slots, access, a pipeline's input */
};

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
    ARGUMENT_SPANS, /* LOW:HIGH,..., kept as two numbers each */
    ARGUMENT_TABLE,
    ARGUMENT_COMPLEX_TABLE, /* real or complex */
};

/* The choice that a bare path stands for. */
#define CHOICE_TABLE "table"
#define UNNAMED_TABLE "<FILE>" /* printed for a table's path, and refused where it is read */

/* Its place in its list is its value. A list ends with a NULL name. */
struct choice { // NOLINT(clang-analyzer-optin.performance.Padding): in the order of writing
    const char *name;
    enum argument argument;
    const char *placeholder; /* for the argument, in help */
    double low;
    double high;
    bool has_no_set_length; /* so that no later check would miss an entry of its table */
    bool has_rows;          /* its table may have a row for each channel */
    bool is_bare;           /* its numbers are written without its name */
};

struct key {
    const char *name;
    enum key_group group;
    unsigned sections; /* 1 << enum section, for each that has the key */
    size_t offset;     /* of its field, from the start of the section's settings */
    enum value_type type;
    bool may_descend; /* a range */
    double low;       /* of each number */
    double high;
    size_t most_items;            /* of a list */
    const struct choice *choices; /* of a choice or a method */
    const char *placeholder;      /* for the value, in help */
    const char *blank;            /* the word, if any, for a field that is all zeros */
    const char *preset;           /* the default; NULL: the key must be given */
    const char *help;
    uint64_t bit; /* in `given`; the table of keys sets it */
};

/* For the rows of a table of keys. */
#define NUMBER(value_type, text, from, to)                                                         \
    .type = (value_type), .placeholder = (text), .low = (from), .high = (to)
#define CHOICE(list) .type = VALUE_CHOICE, .choices = (list)
#define METHOD(list) .type = VALUE_METHOD, .choices = (list)
#define BLANK_BY_DEFAULT(word) .blank = (word), .preset = (word)

/* Back ends work in float32, where these, and the squares of the narrower pair, still fit. */
#define LARGEST_LEVEL 1e37
#define LARGEST_FACTOR 1e18
#define SMALLEST_FACTOR 1e-18

static inline bool key_is_in(const struct key *key, enum section section)
{
    return key->sections & (1U << section);
}

static inline bool key_is_given(const struct key *key, const struct settings *settings)
{
    return key_is_in(key, settings->section) && (settings->given & key->bit);
}

/* Whether the blank is a word, such as "auto", rather than a value like any other, such as "1". */
static inline bool key_has_word(const struct key *key)
{
    return key->blank && key->blank[0] >= 'a';
}

static inline bool choice_takes_table(const struct choice *choice)
{
    return choice->argument == ARGUMENT_TABLE || choice->argument == ARGUMENT_COMPLEX_TABLE;
}

/* NULL where the key has no choice of that name. */
const struct choice *choice_find(const struct key *key, struct text name);

/* Prints what the key takes, such as "N, all", with `between` between the alternatives. */
void key_print_syntax(const struct key *key, const char *between, FILE *file);

/* Checks the name of a stream or a client: 1 to 63 letters, digits, '_', '-' and '.'. */
int name_check(const char *name, struct error *error);
