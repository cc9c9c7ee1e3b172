/* Parses a command's flags and operands, and prints its help. */
#pragma once

#include "common/settings/flags.h"

#define MAX_FLAGS 20
#define MAX_OPERANDS (2 * (size_t)LIMIT_STREAMS) /* of a command that names streams */

/* Of a flag that may be repeated: each name once. */
struct stream_names {
    const char *items[LIMIT_STREAMS];
    size_t count;
};

/* A flag. One of the pointers is set, and says what kind it is. */
struct flag {
    const char *name;  /* without its "--" */
    const char *value; /* what help calls its value; NULL for a switch */
    const char *help;
    bool *on; /* with a `value`, it stands before operands, of which the first may follow a "=" */
    const char **text;
    const char **client; /* a name that the daemon takes */
    struct stream_names *streams;
    uint64_t *count; /* 1 or more */
    uint64_t *bytes; /* 0 or more, which may be hexadecimal */
    double *number;  /* finite and above 0 */
    bool is_rare;    /* where there is a short help, only --help-all lists it */
};

struct usage {
    const char *command;
    const char *operands; /* NULL: it takes none */
    const char *about;
    size_t min_operands;
    size_t max_operands;
    struct flag flags[MAX_FLAGS];
    /* The sections whose keys are flags too, and the groups of them that help lists. */
    struct settings *const *settings;
    size_t settings_count;
    unsigned key_groups;
    const char *common_settings; /* if given, --help shows this, and only --help-all the groups */
};

struct args {
    const char *runtime_dir;
    const char **operands; /* last as long as the program, and end with NULL */
    size_t count;
};

enum args_question {
    ASKS_NOTHING,
    ASKS_HELP,
    ASKS_ALL_HELP,
    ASKS_VERSION,
};

/* These are answered wherever they stand, and whatever else is wrong. */
enum args_question args_question(char **words);

/*
 * `words` is the tail of main()'s argv, which is parsed once. It ends the program after a question,
 * and after wrong usage.
 */
struct args args_parse(const struct usage *usage, char **words);

/* Rewrites a message about the setting `key`, which may be NULL, for the user of its flag. */
int args_blame_key(const char *key, struct error *error);

#define DEFAULT_RECONNECT_S 30

/* From --reconnect-timeout to what libsigpipe takes, where 0 would mean for ever. */
static inline int32_t reconnect_timeout_ms(double seconds)
{
    return seconds * 1e3 < INT32_MAX - 1 ? (int32_t)(seconds * 1e3) + 1 : INT32_MAX;
}
