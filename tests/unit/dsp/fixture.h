/* What the tests of the chain share: recipes from text, and memory that a back end can use. */
#pragma once

#include "common/recipe/backend.h"
#include "common/recipe/compile.h"
#include "common/recipe/recipe.h"
#include "daemon/engine/selftest.h"

#define FILLER 0xff
#define TEST_WORKERS 2

/* Fails the test with the message, if `call` fails. */
#define assert_ok(call, error) ck_assert_msg((call) == 0, "%s", (error)->text)

/* The settings that a recipe is made from, and their text for messages. */
struct draft {
    struct input_settings input;
    struct pipeline_settings pipeline;
    char text[2048];
};

void draft_init(struct draft *draft);
void draft_free(struct draft *draft);

/* Sets "key=value key=value ...", each in the section that has it. */
void draft_set(struct draft *draft, const char *format, ...) __attribute__((format(printf, 2, 3)));
void draft_set_table(struct draft *draft, const char *key, const char *form,
                     const struct table *table);
/* Makes the input a pipeline's results, and gives it their format. */
void draft_set_source(struct draft *draft, const struct spectrum_source *source);

/* Release it with free(). */
struct recipe *recipe_from_draft(const struct draft *draft);
/* From "key=value key=value ...". Release it with free(). */
struct recipe *recipe_from(const char *settings);

/* Memory that is shared with a back end, dealt out as pieces. Each starts full of FILLER. */
struct arena {
    struct backend *backend;
    struct backend_memory *memory;
    char *data;
    size_t bytes;
    size_t used;
};

void arena_open(struct arena *arena, struct backend *backend, size_t bytes);
void arena_close(struct arena *arena);
struct piece arena_take(struct arena *arena, uint64_t bytes, uint64_t lines);

struct backend *backend_for_test(enum transfer_mode transfer);

/* Runs one whole frame, of lines that are not continuous and fill whole runs, through a new plan.
 */
void run_frame(struct backend *backend, const struct recipe *recipe, const void *input,
               void *output);

/* The self-test of `recipe`, on a new back end that has a plan for `as_run`. */
int run_self_test(const struct recipe *recipe, const struct recipe *as_run,
                  enum selftest_depth depth, struct error *error);
