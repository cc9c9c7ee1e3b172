/* The pipeline that is being calibrated, and its chain in float64 on lines in memory. */
#pragma once

#include "client/ctl/calibrate/arena.h"
#include "common/recipe/recipe.h"
#include "common/settings/settings.h"

struct chain {
    const char *runtime_dir;
    const char *name;
    struct input_settings input;
    struct pipeline_settings pipeline;
    struct recipe *recipe;
    /* The channels that are measured. */
    const struct step_decoder *channels;
    uint32_t channel_count;
    uint32_t selected; /* the place of the first in the pipeline's `channel` */
};

struct lines {
    double complex *values; /* [count][length] */
    size_t count;
    size_t length;
};

/* A setting to try in place of the pipeline's. With none of the three values it is passed over. */
struct override {
    const char *key;
    const char *text;
    const struct table *table;
    uint64_t count;
};

/* Asks the daemon. Call chain_free() whatever this returns. */
int chain_learn(struct chain *chain, struct error *error);
void chain_free(struct chain *chain);

/* Narrows the channels to one of the input's. Only a clock's may be one that the pipeline lacks. */
int chain_choose_channel(struct chain *chain, uint32_t channel, bool is_clock, struct error *error);

/* For one of its channels. It shares the chain's memory. */
struct chain chain_of_channel(const struct chain *chain, uint32_t index);

/* The first channel's row in a background of so many. */
size_t chain_row(const struct chain *chain, size_t rows);

/* Asks again. -EIO where the pipeline or its input no longer does what was learnt. */
int chain_confirm(const struct chain *chain, struct error *error);

/*
 * Puts decoded lines of one channel through the chain as one frame, as far as the kept bins. They
 * are unnormalised, unless `overrides` has `normalize`. It ends with a NULL key.
 */
int chain_transform(const struct chain *chain, const struct lines *decoded,
                    const struct override *overrides, struct lines *bins, struct error *error);

/* As a table or a frame of float64 has them: in pairs, or else the real parts alone. */
double *lines_as_doubles(const struct lines *lines, bool is_complex);

static inline double complex *lines_at(const struct lines *lines, size_t line)
{
    return lines->values + line * lines->length;
}

static inline double power_of(double complex value)
{
    return creal(value) * creal(value) + cimag(value) * cimag(value);
}

/* The fewest lines, of those that are kept, that a frame needs. */
static inline uint32_t chain_min_lines(const struct chain *chain)
{
    return contract_kept_lines(&chain->recipe->contract, chain->recipe->contract.min_lines);
}
