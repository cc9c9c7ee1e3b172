/* What the tests of settings share: short ways to build them, and a scratch directory. */
#pragma once

#include "common/recipe/compile.h"
#include "common/recipe/recipe.h"
#include "common/settings/settings.h"
#include "tests/unit/suite.h"

#define assert_mentions(text, part)                                                                \
    ck_assert_msg(strstr((text), (part)), "\"%s\" lacks \"%s\"", (text), (part))

/* A fixture: each test runs in an empty working directory, with `input` and `pipeline` fresh. */
extern struct input_settings input;
extern struct pipeline_settings pipeline;
extern struct recipe *recipe;
extern struct error error;
extern const char *blamed;

/* A suite of one case, with that fixture. */
Suite *suite_with_fixture(const char *name, TCase **tests);

/* Sets "key=value key=value", each in the one of `input` and `pipeline` that has the key. */
void set_keys(const char *assignments);

/* The same, after format=f32 samples=8 lines=20, and then compiles `recipe`. */
int compile(const char *assignments);
/* These fail the test where that is refused. */
void compiles(const char *assignments);
struct outline outline_of(const char *assignments);

struct refusal {
    const char *keys;
    const char *blamed;
    const char *reason; /* a part of the message */
};

/* `result` is what compiling its keys gave. */
void assert_refusal(int result, const struct refusal *refusal);
/* By a key of `pipeline`. */
void assert_value_is_refused(const char *key, const char *value);

void write_file(const char *path, const char *text);

/* A file to read that holds these bytes. */
FILE *file_of(const void *bytes, size_t size);

/* Compares with JSON written with single quotes, and releases `actual`. */
void assert_json(json_t *actual, const char *expected);
