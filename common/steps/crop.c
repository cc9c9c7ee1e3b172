/* Keeps a stretch of each line's samples and of each frame's lines, before all else. */
#include "common/steps/crop.h"

/* clang-format off */
const struct key crop_keys[] = {
    {STEP_KEY("crop", crop, samples), NUMBER(VALUE_SLICE, "A:B", 0, UINT32_MAX),
     BLANK_BY_DEFAULT("all"),
     .help = "Keeps samples A to B-1 of each line. Either end may be left out"},
    {STEP_KEY("keep_lines", crop, lines), NUMBER(VALUE_SLICE, "A:B", 0, UINT32_MAX),
     BLANK_BY_DEFAULT("all"),
     .help = "Keeps lines A to B-1 of each frame. Either end may be left out"},
    {0}};
/* clang-format on */

/* Narrows `*count` things to `slice`. `size_key` is the input's key that counts them. */
static int narrow(struct compilation *c, const char *key, struct span slice, const char *size_key,
                  uint32_t *first, uint32_t *count)
{
    uint32_t start = (uint32_t)slice.low;
    uint32_t end = slice_end(slice, *count);

    if (end > *count || start >= end)
        return step_refuse(c, key,
                           "%s reaches index %u, and the input has %s = %u; stay within 0:%u", key,
                           start >= end ? start : end - 1, size_key, *count, *count);
    *first = start;
    *count = end - start;
    return 0;
}

int crop_compile(const struct crop_settings *settings, struct crop_step *step,
                 struct compilation *c)
{
    struct frame_region *kept = &c->contract->kept;

    (void)step;
    if (narrow(c, "crop", settings->samples, "samples", &kept->first_sample, &kept->samples) < 0 ||
        narrow(c, "keep_lines", settings->lines, "lines", &kept->first_line, &kept->lines) < 0)
        return -EINVAL;
    c->contract->min_lines = kept->first_line + 1;
    c->shape.values = kept->samples;
    return STEP_IDLE;
}
