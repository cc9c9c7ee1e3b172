/* Parses a command's flags and operands, and prints its help. */
#pragma once

#include "common/settings/flags.h"

#define MAX_OPTIONS 14
#define MAX_OPERANDS (2 * (size_t)LIMIT_STREAMS)
#define ARGS_ANSWERED 1

/* A flag. One of the four pointers is set, and says what kind it is. */
struct option {
    const char *name;  /* without its "--" */
    const char *value; /* what help calls its value; NULL for a switch */
    const char *help;
    bool *on; /* with a `value`, it stands before operands, of which the first may follow a "=" */
    const char **text;
    uint64_t *count; /* 1 or more */
    double *number;  /* finite and above 0 */
};

struct usage {
    const char *command;
    const char *operands;
    const char *about;
    size_t min_operands;
    size_t max_operands;
    struct option options[MAX_OPTIONS];
    /* The sections whose keys are flags too, and the groups of them that help lists. */
    struct settings *const *settings;
    size_t settings_count;
    unsigned key_groups;
};

struct args {
    const char *runtime_dir;
    const char *operands[MAX_OPERANDS];
    size_t count;
};

/* `words` ends with NULL. Returns 0, -EINVAL, or ARGS_ANSWERED after --help or --version. */
int args_parse(const struct usage *usage, char **words, struct args *args, struct error *error);

void args_print_version(void);

/* Rewrites a message about the setting `key`, which may be NULL, for the user of its flag. */
int args_blame_key(const char *key, struct error *error);

#define DEFAULT_RECONNECT_S 30

/* From --reconnect-timeout to what libsigpipe takes, where 0 would mean for ever. */
static inline int32_t reconnect_timeout_ms(double seconds)
{
    return seconds * 1e3 < INT32_MAX - 1 ? (int32_t)(seconds * 1e3) + 1 : INT32_MAX;
}
