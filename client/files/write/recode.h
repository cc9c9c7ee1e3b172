/* Stores the codes of a frame in another format or order, and loses none of them. */
#pragma once

#include "common/format/format.h"

#include <jansson.h>

enum recode_mode {
    RECODE_AS_STORED,  /* the same numbers */
    RECODE_DECODED,    /* after `shift`, `bits` and `swap_iq` */
    RECODE_FULL_SCALE, /* those, moved to span the new type's range, whether it is signed or not */
};

struct recoding {
    struct geometry from;
    struct geometry to; /* its lines have no padding */
    /* A code becomes ((code << left) & mask ^ flip) >> right. */
    uint32_t left;
    uint32_t mask;
    uint32_t flip;
    uint32_t right;
    uint32_t swap_iq;
    bool keeps_codes; /* only their places change, if those do */
};

/* The narrowest type of C that holds the format's codes. */
enum sample_type recode_plain_type(struct format format);

/* `type` is unpacked, and no narrower. The order of bytes is kept only if `big_endian` allows it.
 */
struct recode_target {
    enum recode_mode mode;
    enum sample_type type;
    bool planar;
    bool big_endian;
};

struct recoding recoding_plan(const struct geometry *from, const json_t *description,
                              struct recode_target target);

/* Whether frames can be stored as they come. */
bool recoding_is_idle(const struct recoding *recoding);

/* See load_bits() on `frame`. */
void recode_line(const struct recoding *recoding, const void *frame, uint32_t line, void *out);

/* One channel of a line, to a planar target. */
void recode_channel(const struct recoding *recoding, const void *frame, uint32_t line,
                    uint32_t channel, void *out);
