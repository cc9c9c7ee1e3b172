/* Sets a V4L2 device's format, controls and rate to suit an input. */
#include "client/tools/camera/v4l2_setup.h"

#include "client/cli/messages.h"

#include <ctype.h>
#include <sys/ioctl.h>

#define RATE_SCALE 1000
#define RATE_TOLERANCE 0.01

/* By their codes, which older headers lack names for. Boards often offer a grey sensor as Bayer. */
static const struct packing {
    const char *codes; /* four letters each, the grey one first */
    enum sample_type type;
    uint32_t bits;
} packings[] = {
    {"GREYRGGBGRBGGBRGBA81", SAMPLE_U8, 8},     {"Y16 RG16GR16GB16BYR2", SAMPLE_U16, 16},
    {"Y14 RG14GR14GB14BG14", SAMPLE_U16, 14},   {"Y12 RG12BA12GB12BG12", SAMPLE_U16, 12},
    {"Y10 RG10BA10GB10BG10", SAMPLE_U16, 10},   {"Y10PpRAApgAApGAApBAA", SAMPLE_RAW10, 10},
    {"Y12PpRCCpgCCpGCCpBCC", SAMPLE_RAW12, 12}, {"Y14PpREEpgEEpGEEpBEE", SAMPLE_RAW14, 14},
};

#define CODE_BYTES 4
#define CODES_A_PACKING 5
#define BIG_ENDIAN_FLAG (UINT32_C(1) << 31)

int v4l2_call(int fd, unsigned long request, void *argument)
{
    int result;

    do
        result = ioctl(fd, request, argument);
    while (result < 0 && errno == EINTR);
    return result < 0 ? -errno : 0;
}

/* The input reads no bit of a value above this many. */
static uint32_t input_depth(const struct feeder *input)
{
    return input->settings.shift + input_bits(&input->settings);
}

/* The depth of a format that has the input's type; else 0. */
static uint32_t depth_of(uint32_t code, const struct feeder *input, bool *is_grey)
{
    const struct format *format = &input->geometry.format;
    uint32_t letters = code & ~BIG_ENDIAN_FLAG;

    if (format->is_complex || format->big_endian != (letters != code))
        return 0;
    for (const struct packing *packing = packings; packing < packings + COUNT_OF(packings);
         packing++)
        for (size_t i = 0; i < CODES_A_PACKING && packing->type == format->type; i++)
            if (memcmp(packing->codes + i * CODE_BYTES, &letters, CODE_BYTES) == 0) {
                *is_grey = i == 0;
                return packing->bits;
            }
    return 0;
}

/*
 * 0 where a format does not suit the input. Its own depth is best, then one whose top bits it does
 * not cut off, then grey, then the deepest.
 */
static unsigned merit(uint32_t code, const struct feeder *input)
{
    bool is_grey = false;
    uint32_t depth = depth_of(code, input, &is_grey);
    uint32_t wanted = input_depth(input);

    return depth ? (depth == wanted) << 7 | (depth <= wanted) << 6 | is_grey << 5 | depth : 0;
}

static int choose_format(int fd, const struct feeder *input, uint32_t *chosen, struct error *error)
{
    struct v4l2_fmtdesc offer = {.type = V4L2_BUF_TYPE_VIDEO_CAPTURE};
    char offered[ERROR_TEXT_BYTES / 2] = "";

    *chosen = 0;
    for (; v4l2_call(fd, VIDIOC_ENUM_FMT, &offer) == 0; offer.index++) {
        uint32_t letters = offer.pixelformat & ~BIG_ENDIAN_FLAG;
        size_t used = strlen(offered);

        if (merit(offer.pixelformat, input) > merit(*chosen, input))
            *chosen = offer.pixelformat;
        snprintf(offered + used, sizeof offered - used, " %.4s", (const char *)&letters);
    }
    if (*chosen)
        return 0;
    return error_set(error, -EINVAL,
                     "format differs: input %s has %s, and the device offers only%s", input->name,
                     format_name(input->geometry.format), offered);
}

static int set_format(int fd, const struct feeder *input, struct v4l2_pix_format *pixels,
                      struct error *error)
{
    const struct geometry *geometry = &input->geometry;
    struct v4l2_format format = {
        .type = V4L2_BUF_TYPE_VIDEO_CAPTURE,
        .fmt.pix = {.width = geometry->samples,
                    .height = geometry->lines,
                    .field = V4L2_FIELD_NONE,
                    .bytesperline = (uint32_t)(geometry->line_bits / 8)},
    };
    int result = choose_format(fd, input, &format.fmt.pix.pixelformat, error);
    uint32_t wanted = format.fmt.pix.pixelformat;

    if (result < 0)
        return result;
    if (v4l2_call(fd, VIDIOC_S_FMT, &format) < 0)
        return error_from_errno(error, "cannot set its format");
    *pixels = format.fmt.pix;
    if (pixels->pixelformat != wanted)
        return error_set(error, -EINVAL, "format differs: the driver would not give %.4s",
                         (const char *)&wanted);
    if (pixels->width != geometry->samples || pixels->height > geometry->lines)
        return error_set(error, -EINVAL,
                         "%s differs: input %s has %u samples and %u lines, and the nearest that "
                         "the device gives is %ux%u",
                         pixels->width != geometry->samples ? "samples" : "lines", input->name,
                         geometry->samples, geometry->lines, pixels->width, pixels->height);
    if (8 * (uint64_t)pixels->bytesperline <
        (uint64_t)geometry->samples * format_sample_bits(geometry->format))
        return error_set(error, -EINVAL, "the driver's lines of %u bytes cannot hold %u samples",
                         pixels->bytesperline, geometry->samples);
    uint32_t depth = depth_of(wanted, input, &(bool){false});

    if (depth != input_depth(input))
        print_message("the device gives %.4s, of %u bits, and input %s reads the lowest %u",
                      (const char *)&wanted, depth, input->name, input_depth(input));
    return 0;
}

/* As v4l2-ctl spells it: "Exposure Time, Absolute" is exposure_time_absolute. */
static bool is_named(const char *label, const char *name, size_t length)
{
    char spelt[2 * sizeof((struct v4l2_queryctrl){0}.name)];
    size_t used = 0;

    for (const char *at = label; *at; at++) {
        if (isalnum((unsigned char)*at) && used && !isalnum((unsigned char)at[-1]))
            spelt[used++] = '_';
        if (isalnum((unsigned char)*at))
            spelt[used++] = (char)tolower((unsigned char)*at);
    }
    return used == length && memcmp(spelt, name, length) == 0;
}

static int set_control(int fd, const char *word, struct error *error)
{
    const char *equals = strchr(word + 1, '=');
    struct v4l2_query_ext_ctrl query = {0};
    char *end;
    long long value = strtoll(equals + 1, &end, strchr(equals, 'x') ? 16 : 10);

    do {
        query.id |= V4L2_CTRL_FLAG_NEXT_CTRL;
        if (v4l2_call(fd, VIDIOC_QUERY_EXT_CTRL, &query) < 0)
            return error_set(error, -EINVAL,
                             "the device has no control %.*s; `v4l2-ctl --list-ctrls` lists them",
                             (int)(equals - word), word);
    } while (!is_named(query.name, word, (size_t)(equals - word)));
    /* A driver would take the nearest value that it has, and say nothing. */
    if (query.type != V4L2_CTRL_TYPE_BUTTON &&
        (end == equals + 1 || *end || value < query.minimum || value > query.maximum))
        return error_set(error, -EINVAL, "%s: give a whole number from %lld to %lld", word,
                         (long long)query.minimum, (long long)query.maximum);
    if (query.step > 1 && ((uint64_t)value - (uint64_t)query.minimum) % query.step)
        return error_set(error, -EINVAL, "%s: it goes from %lld in steps of %llu", word,
                         (long long)query.minimum, (unsigned long long)query.step);
    struct v4l2_ext_control control = {.id = query.id};
    struct v4l2_ext_controls controls = {.count = 1, .controls = &control};

    if (query.type == V4L2_CTRL_TYPE_INTEGER64)
        control.value64 = value;
    else
        control.value = (int32_t)value;
    return v4l2_call(fd, VIDIOC_S_EXT_CTRLS, &controls) < 0 ? error_from_errno(error, "%s", word)
                                                            : 0;
}

static int set_rate(int fd, double rate, struct error *error)
{
    struct v4l2_streamparm parameters = {
        .type = V4L2_BUF_TYPE_VIDEO_CAPTURE,
        .parm.capture.timeperframe = {RATE_SCALE, (uint32_t)fmin(rate * RATE_SCALE, UINT32_MAX)},
    };
    const struct v4l2_fract *period = &parameters.parm.capture.timeperframe;

    if (v4l2_call(fd, VIDIOC_S_PARM, &parameters) < 0)
        return error_from_errno(error, "--rate: the device does not take it");
    double given = (double)period->denominator / period->numerator;

    if (!(fabs(given - rate) <= RATE_TOLERANCE * rate))
        print_message("the nearest rate that the device has is %g frames/s", given);
    return 0;
}

int v4l2_set_up(int fd, const struct camera_request *request, struct v4l2_pix_format *pixels,
                struct error *error)
{
    struct v4l2_capability device = {0};
    const uint32_t needed = V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_STREAMING;
    int result = 0;

    if (v4l2_call(fd, VIDIOC_QUERYCAP, &device) < 0)
        return errno == ENODEV ? error_from_errno(error, "cannot open it")
                               : error_set(error, -EINVAL, "it is not a V4L2 device");
    if ((device.device_caps & needed) != needed)
        return error_set(error, -EINVAL,
                         "%.32s does not stream frames of a single plane; `v4l2-ctl "
                         "--list-devices` lists the others",
                         device.card);
    /* Controls come first, since one may choose the sensor's mode. */
    for (size_t i = 0; result == 0 && i < request->feature_count; i++)
        result = set_control(fd, request->features[i], error);
    if (result == 0)
        result = set_format(fd, request->input, pixels, error);
    return result == 0 && request->rate > 0 ? set_rate(fd, request->rate, error) : result;
}
