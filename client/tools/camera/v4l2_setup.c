/* Sets a V4L2 device's format, controls and rate to suit an input. */
#include "client/tools/camera/v4l2_setup.h"

#include "client/cli/messages.h"

#define RATE_SCALE 1000
#define RATE_TOLERANCE 0.01

#define TEGRA_LINE_ALIGNMENT 64 /* the hardware needs it, and the driver does not see to it */
#define TEGRA_RATE_FACTOR_WORD 1
#define TEGRA_USUAL_RATE_FACTOR 1000000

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

/* The input reads no bit of a value above this many. */
static uint32_t input_depth(const struct feeder *input)
{
    struct code_fit codes = feeder_newest_codes(input);

    return codes.shift + codes.bits;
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
 * 0 where a format does not suit the input. Best is one whose top bit is the input's, then one of
 * the input's `bits`, then one whose top it does not cut off, then grey, then the deepest.
 */
static unsigned merit(uint32_t code, const struct feeder *input, bool is_tegra)
{
    bool is_grey = false;
    uint32_t depth = depth_of(code, input, &is_grey);
    uint32_t top = input_depth(input);
    unsigned ranks = (!is_tegra && depth == top) << 3 |
                     (depth == feeder_newest_codes(input).bits) << 2 | (depth <= top) << 1 |
                     is_grey;

    return depth ? ranks << 5 | depth : 0;
}

static int choose_format(struct v4l2_device *device, const struct feeder *input,
                         struct error *error)
{
    struct v4l2_fmtdesc offer = {.type = device->type};
    char offered[ERROR_TEXT_BYTES / 2] = "";
    uint32_t *chosen = &device->pixels.pixelformat;

    for (; v4l2_call(device->fd, VIDIOC_ENUM_FMT, &offer) == 0; offer.index++) {
        uint32_t letters = offer.pixelformat & ~BIG_ENDIAN_FLAG;
        size_t used = strlen(offered);

        if (merit(offer.pixelformat, input, device->is_tegra) >
            merit(*chosen, input, device->is_tegra))
            *chosen = offer.pixelformat;
        snprintf(offered + used, sizeof offered - used, " %.4s", (const char *)&letters);
    }
    device->depth = depth_of(*chosen, input, &(bool){false});
    if (*chosen)
        return 0;
    return error_set(error, -EINVAL,
                     "format differs: input %s has %s, and the device offers only%s", input->name,
                     format_name(input->geometry.format), offered);
}

/* Asks for `pixels`, and puts the answer there. Grey and Bayer formats have one plane. */
static int negotiate(struct v4l2_device *device)
{
    struct v4l2_pix_format *pixels = &device->pixels;
    struct v4l2_format format = {.type = device->type, .fmt.pix = *pixels};
    struct v4l2_pix_format_mplane *planar = &format.fmt.pix_mp;

    if (V4L2_TYPE_IS_MULTIPLANAR(device->type))
        *planar =
            (struct v4l2_pix_format_mplane){.width = pixels->width,
                                            .height = pixels->height,
                                            .pixelformat = pixels->pixelformat,
                                            .field = pixels->field,
                                            .plane_fmt = {{.bytesperline = pixels->bytesperline}},
                                            .num_planes = 1};
    int result = v4l2_call(device->fd, VIDIOC_S_FMT, &format);

    *pixels = format.fmt.pix;
    if (V4L2_TYPE_IS_MULTIPLANAR(device->type))
        *pixels = (struct v4l2_pix_format){.width = planar->width,
                                           .height = planar->height,
                                           .pixelformat = planar->pixelformat,
                                           .bytesperline = planar->plane_fmt[0].bytesperline,
                                           .sizeimage = planar->plane_fmt[0].sizeimage};
    return result;
}

static int set_format(struct v4l2_device *device, const struct feeder *input, struct error *error)
{
    const struct geometry *geometry = &input->geometry;
    struct v4l2_pix_format *pixels = &device->pixels;
    uint32_t alignment = device->is_tegra ? TEGRA_LINE_ALIGNMENT : 1;

    *pixels = (struct v4l2_pix_format){.width = geometry->samples,
                                       .height = geometry->lines,
                                       .field = V4L2_FIELD_NONE,
                                       .bytesperline =
                                           (uint32_t)round_up(geometry->line_bits / 8, alignment)};
    int result = choose_format(device, input, error);
    uint32_t wanted = pixels->pixelformat;

    if (result < 0)
        return result;
    if (negotiate(device) < 0)
        return error_from_errno(error, "cannot set its format");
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
    if (pixels->bytesperline % alignment)
        return error_set(error, -EINVAL,
                         "the driver's lines are %u bytes apart, and a Jetson needs a multiple of "
                         "%u; give preferred_stride=0",
                         pixels->bytesperline, alignment);
    /* An input that reads higher may be right, for a driver that moves codes up. */
    if (device->depth > input_depth(input) ||
        (device->depth < input_depth(input) && !feeder_newest_codes(input).shift &&
         !device->is_tegra))
        print_message("the device gives %.4s, of %u bits, and input %s reads the lowest %u",
                      (const char *)&wanted, device->depth, input->name, input_depth(input));
    return 0;
}

/* NVIDIA's sensors count frame_rate in units that their device tree gives. */
static void find_rate_control(struct v4l2_device *device)
{
    struct v4l2_query_ext_ctrl modes = v4l2_find_control(device->fd, "sensor_control_properties");

    device->frame_rate = v4l2_find_control(device->fd, "frame_rate");
    device->trigger_mode = v4l2_find_control(device->fd, "trigger_mode");
    if (device->frame_rate.id)
        device->rate_factor = (double)v4l2_read_control(device->fd, &modes, TEGRA_RATE_FACTOR_WORD);
    if (!device->rate_factor && device->frame_rate.maximum >= TEGRA_USUAL_RATE_FACTOR)
        device->rate_factor = TEGRA_USUAL_RATE_FACTOR;
}

static double controlled_rate(const struct v4l2_device *device)
{
    return (double)v4l2_read_control(device->fd, &device->frame_rate, 0) / device->rate_factor;
}

static bool is_triggered(const struct v4l2_device *device)
{
    return v4l2_read_control(device->fd, &device->trigger_mode, 0) != 0;
}

double v4l2_free_rate(const struct v4l2_device *device)
{
    return device->rate_factor && !is_triggered(device) ? controlled_rate(device) : 0;
}

static bool is_near(double given, double rate)
{
    return fabs(given - rate) <= RATE_TOLERANCE * rate;
}

static int set_rate_control(struct v4l2_device *device, double rate, struct error *error)
{
    const struct v4l2_query_ext_ctrl *control = &device->frame_rate;
    double value = fmin(rate * device->rate_factor, fmin((double)control->maximum, 0x1p62));
    int result = v4l2_write_control(device->fd, control, llround(value), error);

    device->rate = controlled_rate(device);
    return result;
}

static int set_frame_interval(struct v4l2_device *device, double rate, struct error *error)
{
    struct v4l2_streamparm parameters = {
        .type = device->type,
        .parm.capture.timeperframe = {RATE_SCALE, (uint32_t)fmin(rate * RATE_SCALE, UINT32_MAX)},
    };
    struct v4l2_streamparm now = {.type = device->type};
    const struct v4l2_captureparm *given = &parameters.parm.capture;

    if (v4l2_call(device->fd, VIDIOC_S_PARM, &parameters) < 0)
        return error_from_errno(error, "--rate: the device does not take it");
    /* Before Linux 5.16, UVC's driver gives its capability only to this call. */
    if (v4l2_call(device->fd, VIDIOC_G_PARM, &now) == 0)
        parameters = now;
    if (!given->timeperframe.numerator)
        return error_set(error, -EINVAL, "--rate: the device's rate cannot be set");
    device->rate = (double)given->timeperframe.denominator / given->timeperframe.numerator;
    /* NVIDIA's driver answers with the mode's rate, whatever is asked. */
    if ((device->is_tegra || !(given->capability & V4L2_CAP_TIMEPERFRAME)) &&
        !is_near(device->rate, rate))
        return error_set(error, -EINVAL, "--rate: the device stays at %g frames/s%s", device->rate,
                         device->is_tegra ? ", and has no control frame_rate in known units" : "");
    return 0;
}

static int set_rate(struct v4l2_device *device, double rate, struct error *error)
{
    int result = device->rate_factor ? set_rate_control(device, rate, error)
                                     : set_frame_interval(device, rate, error);

    if (result == 0 && !is_near(device->rate, rate))
        print_message("the nearest rate that the device has is %g frames/s", device->rate);
    return result;
}

static int set_if_there(int fd, const char *name, int64_t value, struct error *error)
{
    struct v4l2_query_ext_ctrl control = v4l2_find_control(fd, name);

    return v4l2_write_control(fd, &control, value, error);
}

static int set_features(int fd, const struct camera_request *request, bool has_format,
                        struct error *error)
{
    int result = 0;

    for (size_t i = 0; result == 0 && i < request->feature_count; i++)
        result = v4l2_set_feature(fd, request->features[i], has_format, error);
    return result;
}

/* What the user's features may undo. */
static int prepare_tegra(const struct v4l2_device *device, const struct camera_request *request,
                         struct error *error)
{
    /* NVIDIA's Argus leaves it on, and then no frame comes. */
    int result = set_if_there(device->fd, "bypass_mode", 0, error);

    /* A sensor has no power before it streams, and without this forgets gain, exposure and rate. */
    if (result == 0 && (request->feature_count || request->rate > 0))
        result = set_if_there(device->fd, "override_enable", 1, error);
    return result;
}

static int identify(struct v4l2_device *device, struct error *error)
{
    struct v4l2_capability about = {0};

    if (v4l2_call(device->fd, VIDIOC_QUERYCAP, &about) < 0)
        return errno == ENODEV ? error_from_errno(error, "cannot open it")
                               : error_set(error, -EINVAL, "it is not a V4L2 device");
    if (!(about.device_caps & V4L2_CAP_STREAMING) ||
        !(about.device_caps & (V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_VIDEO_CAPTURE_MPLANE)))
        return error_set(error, -EINVAL,
                         "%.32s does not stream frames; `v4l2-ctl --list-devices` lists the others",
                         about.card);
    device->type = about.device_caps & V4L2_CAP_VIDEO_CAPTURE ? V4L2_BUF_TYPE_VIDEO_CAPTURE
                                                              : V4L2_BUF_TYPE_VIDEO_CAPTURE_MPLANE;
    device->is_tegra = strcmp((const char *)about.driver, "tegra-video") == 0;
    return 0;
}

int v4l2_set_up(struct v4l2_device *device, const struct camera_request *request,
                struct error *error)
{
    int result = identify(device, error);

    if (result == 0 && device->is_tegra)
        result = prepare_tegra(device, request, error);
    if (result == 0)
        result = set_features(device->fd, request, false, error);
    if (result == 0)
        result = set_format(device, request->input, error);
    if (result == 0 && device->is_tegra)
        find_rate_control(device);
    /* Or the driver restarts whenever triggers pause, and misses one that comes meanwhile. */
    if (result == 0 && is_triggered(device))
        result = set_if_there(device->fd, "override_capture_timeout_ms", -1, error);
    if (result == 0)
        result = set_features(device->fd, request, true, error);
    return result == 0 && request->rate > 0 ? set_rate(device, request->rate, error) : result;
}
