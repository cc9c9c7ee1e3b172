/* `sigpiped-ctl feed INPUT aravis:NAME`: a GenICam camera, through Aravis, straight into slots. */
#include "client/cli/tool.h"
#include "client/tools/camera/camera.h"
#include "common/base/clock.h"

#include <arv.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define FAKE_NAME "fake"
#define FAKE_DEVICE "Fake_1"
#define PROBE_NS NS_PER_S
#define SHORT_ID_PERIOD 65535 /* GigE Vision's 16-bit frame ids wrap to 1 */

struct camera {
    ArvCamera *device;
    ArvStream *stream;
    bool is_fake;
    bool started;
    atomic_bool lost;
    size_t payload;
    int width;
    int height;
    uint64_t last_id;
    bool has_id;
    uint64_t broken; /* frames since `last_id`, which were counted as they came */
    uint64_t heard_ns;
    /* The fake camera numbers only the frames that it had a buffer for, and counts the rest. */
    uint64_t underruns;
    uint64_t dropped_before[CAMERA_MAX_BUFFERS];
};

static int explain(GError *failure, int code, const char *doing, struct error *error)
{
    if (!failure)
        return 0;
    error_format(error, "%s: %s", doing, failure->message);
    g_error_free(failure);
    return code;
}

static int set_region(ArvCamera *device, const char *text, struct error *error)
{
    bool fits = g_regex_match_simple("^\\d+x\\d+(\\+\\d+\\+\\d+)?\\z", text, G_REGEX_RAW, 0);
    long numbers[4] = {0};
    GError *failure = NULL;
    char *at = (char *)text;

    for (size_t i = 0; fits && *at; i++)
        fits = (numbers[i] = strtol(at + (i > 0), &at, 10)) <= INT_MAX;
    if (!fits)
        return error_set(error, -EINVAL, "--region takes WxH or WxH+X+Y, not '%s'", text);
    arv_camera_set_region(device, (int)numbers[2], (int)numbers[3], (int)numbers[0],
                          (int)numbers[1], &failure);
    return explain(failure, -EINVAL, "--region", error);
}

/* Aravis reads "1O" as 1 and says nothing, so numbers are checked here. */
static bool suits(ArvGcNode *feature, const char *value)
{
    char *end = NULL;

    if (ARV_IS_GC_ENUMERATION(feature) || ARV_IS_GC_STRING(feature))
        return true;
    if (ARV_IS_GC_BOOLEAN(feature))
        return strcmp(value, "true") == 0 || strcmp(value, "false") == 0;
    if (ARV_IS_GC_FLOAT(feature))
        (void)g_ascii_strtod(value, &end);
    else
        (void)g_ascii_strtoll(value, &end, 0);
    return end != value && !*end;
}

static int set_feature(ArvCamera *device, const char *word, struct error *error)
{
    const char *value = strchr(word + 1, '=') + 1;
    g_autofree char *name = g_strndup(word, (gsize)(value - 1 - word));
    ArvGcNode *feature = arv_device_get_feature(arv_camera_get_device(device), name);
    GError *failure = NULL;

    if (!ARV_IS_GC_FEATURE_NODE(feature))
        return error_set(error, -EINVAL,
                         "the camera has no feature %s; `arv-tool-0.8 features` lists them", name);
    if (!suits(feature, value))
        return error_set(error, -EINVAL, "%s takes %s, not '%s'", name,
                         ARV_IS_GC_BOOLEAN(feature) ? "true or false" : "a number", value);
    arv_gc_feature_node_set_value_from_string(ARV_GC_FEATURE_NODE(feature), value, &failure);
    return explain(failure, -EINVAL, word, error);
}

static int set_up(ArvCamera *device, const struct camera_request *request, struct error *error)
{
    GError *failure = NULL;
    int result = 0;

    arv_camera_set_range_check_policy(device, ARV_RANGE_CHECK_POLICY_ENABLE);
    arv_camera_set_acquisition_mode(device, ARV_ACQUISITION_MODE_CONTINUOUS, NULL);
    if (request->region)
        result = set_region(device, request->region, error);
    if (result == 0 && request->exposure_us > 0) {
        arv_camera_set_exposure_time(device, request->exposure_us, &failure);
        result = explain(failure, -EINVAL, "--exposure", error);
    }
    if (result == 0 && request->rate > 0) {
        arv_camera_set_frame_rate(device, request->rate, &failure);
        result = explain(failure, -EINVAL, "--rate", error);
    }
    if (result == 0 && request->trigger) {
        if (strcmp(request->trigger, "off") == 0)
            arv_camera_clear_triggers(device, &failure);
        else
            arv_camera_set_trigger(device, request->trigger, &failure);
        result = explain(failure, -EINVAL, "--trigger", error);
    }
    for (size_t i = 0; result == 0 && i < request->feature_count; i++)
        result = set_feature(device, request->features[i], error);
    return result;
}

static int check_fit(struct camera *camera, const struct feeder *input, struct error *error)
{
    const struct geometry *geometry = &input->geometry;
    GError *failure = NULL;
    const char *pixels = arv_camera_get_pixel_format_as_string(camera->device, &failure);
    struct format format;

    if (!failure)
        arv_camera_get_region(camera->device, NULL, NULL, &camera->width, &camera->height,
                              &failure);
    if (!failure)
        camera->payload = arv_camera_get_payload(camera->device, &failure);
    if (failure)
        return explain(failure, -ENODEV, "cannot read its format", error);
    if (format_parse(pixels, &format, error) < 0 || !format_equal(format, geometry->format))
        return error_set(error, -EINVAL,
                         "format differs: the camera gives %s, and input %s has %s; give "
                         "PixelFormat=NAME, or change the input",
                         pixels, input->name, format_name(geometry->format));
    if ((uint32_t)camera->width != geometry->samples || (uint32_t)camera->height > geometry->lines)
        return error_set(error, -EINVAL,
                         "%s differs: the camera gives %dx%d, and input %s has %u samples and %u "
                         "lines; give --region, or change the input",
                         (uint32_t)camera->width != geometry->samples ? "samples" : "lines",
                         camera->width, camera->height, input->name, geometry->samples,
                         geometry->lines);
    /*
     * Some cameras round their payload up, which a slot with spare lines has room for. The same
     * few bytes more for each line are padding, though, and would skew the picture.
     */
    uint64_t bytes = geometry_bytes(geometry, camera->height);

    if (camera->payload < bytes || camera->payload > geometry_bytes(geometry, geometry->lines) ||
        (camera->payload > bytes && camera->height > 1 &&
         (camera->payload - bytes) % camera->height == 0))
        return error_set(error, -EINVAL,
                         "the camera's frames take %zu bytes, and %d lines of input %s take %ju; "
                         "check `line_stride`, turn chunk data off, or raise `lines`",
                         camera->payload, camera->height, input->name, (uintmax_t)bytes);
    return 0;
}

static void on_control_lost(ArvDevice *device, struct camera *camera)
{
    (void)device;
    atomic_store(&camera->lost, true);
}

static int open_camera(const struct camera_request *request, struct camera **opened,
                       struct error *error)
{
    struct camera *camera = *opened = g_new0(struct camera, 1);
    const char *name = *request->device ? request->device : NULL;
    GError *failure = NULL;

    camera->is_fake = name && strcmp(name, FAKE_NAME) == 0;
    if (camera->is_fake) { /* so that looking for it sends nothing to any network or bus */
        for (unsigned i = 0; i < arv_get_n_interfaces(); i++)
            arv_disable_interface(arv_get_interface_id(i));
        arv_enable_interface("Fake");
    }
    camera->device = arv_camera_new(camera->is_fake ? FAKE_DEVICE : name, &failure);
    if (failure)
        return explain(failure, -ENODEV, "cannot open it (`arv-tool-0.8` lists cameras)", error);
    g_signal_connect(arv_camera_get_device(camera->device), "control-lost",
                     G_CALLBACK(on_control_lost), camera);
    int result = set_up(camera->device, request, error);

    if (result < 0 || (result = check_fit(camera, request->input, error)) < 0)
        return result;
    camera->stream = arv_camera_create_stream(camera->device, NULL, NULL, &failure);
    return explain(failure, -ENODEV, "cannot open its stream", error);
}

static int queue(struct camera *camera, uint32_t buffer, void *data, struct error *error)
{
    guint64 underruns = 0;

    (void)error;
    arv_stream_push_buffer(
        camera->stream, arv_buffer_new_full(camera->payload, data, GUINT_TO_POINTER(buffer), NULL));
    if (camera->is_fake)
        arv_stream_get_statistics(camera->stream, NULL, NULL, &underruns);
    camera->dropped_before[buffer] = camera->started ? underruns - camera->underruns : 0;
    camera->underruns = underruns;
    return 0;
}

static uint64_t count_dropped(struct camera *camera, uint64_t id)
{
    uint64_t step = id - camera->last_id;

    if (id <= camera->last_id) /* it wrapped, or else started again */
        step = camera->last_id <= SHORT_ID_PERIOD && camera->last_id - id > SHORT_ID_PERIOD / 2
                   ? id + SHORT_ID_PERIOD - camera->last_id
                   : 1;
    uint64_t dropped = camera->has_id && step > camera->broken ? step - camera->broken - 1 : 0;

    camera->broken = 0;
    camera->has_id = true;
    camera->last_id = id;
    return dropped;
}

static struct capture capture_of(struct camera *camera, ArvBuffer *buffer)
{
    struct capture capture = {
        .buffer = GPOINTER_TO_UINT(arv_buffer_get_user_data(buffer)),
        .is_whole = arv_buffer_get_status(buffer) == ARV_BUFFER_STATUS_SUCCESS &&
                    arv_buffer_get_image_width(buffer) == camera->width,
    };

    capture.dropped = camera->dropped_before[capture.buffer];
    if (capture.is_whole) { /* a line-scan camera may end a frame early */
        capture.lines = (uint32_t)arv_buffer_get_image_height(buffer);
        capture.is_whole = capture.lines >= 1 && capture.lines <= (uint32_t)camera->height;
        capture.counter = arv_buffer_get_frame_id(buffer);
        capture.timestamp_ns = arv_buffer_get_timestamp(buffer);
        capture.dropped += count_dropped(camera, capture.counter);
    } else {
        camera->broken++; /* a broken frame's own id may not have come */
    }
    return capture;
}

/* Silence is normal under a trigger, so a silent camera is asked whether it is still there. */
static int probe(struct camera *camera, struct error *error)
{
    GError *failure = NULL;

    if (atomic_load(&camera->lost))
        return error_set(error, -ENODEV, "it stopped answering");
    if (clock_now_ns() - camera->heard_ns < PROBE_NS)
        return -EAGAIN;
    camera->heard_ns = clock_now_ns();
    arv_camera_get_integer(camera->device, "Width", &failure);
    return failure ? explain(failure, -ENODEV, "it stopped answering", error) : -EAGAIN;
}

static int await_frame(struct camera *camera, int timeout_ms, struct capture *capture,
                       struct error *error)
{
    GError *failure = NULL;

    if (!camera->started)
        arv_camera_start_acquisition(camera->device, &failure);
    if (failure)
        return explain(failure, -ENODEV, "cannot start it", error);
    camera->started = true;
    ArvBuffer *buffer = arv_stream_timeout_pop_buffer(camera->stream, (guint64)timeout_ms * 1000);

    if (!buffer)
        return probe(camera, error);
    camera->heard_ns = clock_now_ns();
    *capture = capture_of(camera, buffer);
    g_object_unref(buffer);
    return 0;
}

static void close_camera(struct camera *camera)
{
    if (camera->started && !atomic_load(&camera->lost))
        arv_camera_stop_acquisition(camera->device, NULL);
    g_clear_object(&camera->stream);
    g_clear_object(&camera->device);
    g_free(camera);
}

static int feed(char **words, struct error *error)
{
    static const struct camera_driver driver = {
        .scheme = "aravis:",
        .about =
            "Feeds INPUT from a GenICam camera. CAMERA is aravis:NAME as arv-tool-0.8 lists it,\n"
            "aravis: for the first one found, or aravis:fake. Each FEATURE is GenICam's, such\n"
            "as PixelFormat=Mono12p or Gain=6, and is set after the flags, in order.",
        .has_genicam_flags = true,
        .open = open_camera,
        .queue = queue,
        .wait = await_frame,
        .close = close_camera,
    };
    int result = camera_feed(&driver, words, error);

    arv_shutdown();
    return result;
}

int main(int argc, char **argv)
{
    (void)argc;
    return tool_main(feed, argv);
}
