/* The sections of the config files as they are read, before they are checked against each other. */
#pragma once

#include "common/settings/keys.h"
#include "common/settings/settings.h"

struct place {
    char *origin;  /* "file:line"; NULL: nowhere */
    uint32_t file; /* counted from 1, in the order of reading */
};

struct draft_section {
    char name[NAME_BYTES];
    union {
        struct settings base;
        struct daemon_settings daemon;
        struct input_settings input;
        struct pipeline_settings pipeline;
    };
    char *origin;       /* of its first title */
    struct place title; /* its latest */
    struct place keys[MOST_KEYS];
};

struct draft {
    struct draft_section daemon;
    struct draft_section streams[LIMIT_STREAMS];
    uint32_t stream_count;
    /* Of the file being read: */
    uint32_t file;
    const char *directory;
    struct draft_section *open;
};

/* NULL without memory. */
struct draft *draft_new(void);
void draft_free(struct draft *draft);

/* Reads `path`, from `file` unless that is NULL, then each conf.d/NAME.conf beside it, by name. */
int draft_read(struct draft *draft, FILE *file, const char *path, struct error *error);

/* Adds a section with every key at its default, and makes it the open one. */
int draft_add_stream(struct draft *draft, enum section kind, const char *name, const char *origin,
                     struct error *error);

/*
 * Lists the sections that lead to a pipeline: an input first, and itself last. Returns how many, or
 * refuses a circle or a name that no stream has, with its place in the files.
 */
int draft_lineage(const struct draft *draft, const struct draft_section *pipeline,
                  const struct draft_section *lineage[LIMIT_STREAMS], struct error *error);

/* Places the error where `key` was last set, or else where its section began. Returns -EINVAL. */
int draft_blame(const struct draft_section *section, const char *key, struct error *error);
