/* Names the dimensions of a stream's array, and says where along them its items lie. */
#pragma once

#include "client/files/read/infile.h"
#include "client/files/write/array.h"

#include <jansson.h>

/* Index i lies at first + i * step, but for a wrap or a list. */
struct dimension {
    const char *name;
    const char *unit; /* "": it only counts */
    bool has_scale;   /* its positions are worth storing */
    bool is_stokes;
    uint32_t end; /* which of the two, where `list` has pairs */
    double first;
    double step;
    uint64_t wrap_index; /* 0: none. From there on, positions count from `wrap_first` */
    double wrap_first;
    const json_t *list;         /* NULL, or every position */
    uint64_t period;            /* 0: none. After so many, the positions begin again */
    uint64_t count;             /* of an axis that the description has */
    const struct infile *spool; /* NULL, or every position as float64 */
};

/* These lend from `description`. Lines have a time only if they follow each other `evenly`. */
struct dimension dimension_of_lines(const json_t *description, bool evenly);
struct dimension dimension_of_channels(const json_t *description);
struct dimension dimension_of_samples(const json_t *description); /* a pipeline's are its bins */

/* One for each axis that array_shape() gives. */
void dimensions_of_array(const json_t *description, const struct geometry *geometry,
                         enum array_form form, bool evenly,
                         struct dimension dimensions[NPY_MAX_DIMENSIONS]);

/* As array_split_volumes() does to the shape. */
void dimensions_split_volumes(struct dimension dimensions[NPY_MAX_DIMENSIONS]);

#define SEARCHED_AXES 3

/* Where the line, the channel and the bin of a detection lie, if that says more than they do. */
void dimensions_searched(const json_t *description, struct dimension dimensions[SEARCHED_AXES]);

/* The low (0) or high (1) edge of each band. It has no scale where there are no bands. */
struct dimension dimension_of_edges(const json_t *description, uint32_t end);

#define DIMENSIONS_BESIDE (SEARCHED_AXES + 2)

/* Positions that belong to no axis of the array: those that were searched, and the bands' edges. */
void dimensions_beside(const json_t *description, struct dimension dimensions[DIMENSIONS_BESIDE]);

/* "I", "Q", "U" or "V"; NULL unless the dimension is of Stokes parameters. */
const char *dimension_label(const struct dimension *dimension, uint64_t index);

/* Not for one with a spool. */
double dimension_position(const struct dimension *dimension, uint64_t index);

/* Writes the first `count` positions as float64. */
int dimension_write(const struct dimension *dimension, uint64_t count, const struct outfile *file,
                    uint64_t offset, struct error *error);
