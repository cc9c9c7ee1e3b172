/* `sigpiped-ctl feed INPUT v4l2:DEVICE`: straight into slots, or else through the driver's own. */
#include "client/cli/messages.h"
#include "client/cli/stop.h"
#include "client/cli/tool.h"
#include "client/tools/camera/v4l2_setup.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

struct camera {
    int fd;
    const struct geometry *input;
    struct v4l2_pix_format pixels;
    enum v4l2_memory memory;
    uint32_t buffers; /* that the driver granted */

    bool has_queued;
    bool started;
    void *slots[CAMERA_MAX_BUFFERS];
    void *mapped[CAMERA_MAX_BUFFERS]; /* the driver's, where it cannot write slots */
    size_t mapped_bytes[CAMERA_MAX_BUFFERS];
    uint32_t next_sequence;
    bool has_sequence;
};

static int failed(const char *doing, struct error *error)
{
    int result = error_from_errno(error, "%s", doing);

    return result == -ENXIO || result == -EIO || result == -ENOENT ? -ENODEV : result;
}

static struct v4l2_buffer buffer_of(const struct camera *camera, uint32_t index)
{
    return (struct v4l2_buffer){
        .type = V4L2_BUF_TYPE_VIDEO_CAPTURE, .memory = camera->memory, .index = index};
}

static int request_buffers(struct camera *camera, enum v4l2_memory memory)
{
    struct v4l2_requestbuffers request = {
        .type = V4L2_BUF_TYPE_VIDEO_CAPTURE, .memory = memory, .count = CAMERA_MAX_BUFFERS};
    int result = v4l2_call(camera->fd, VIDIOC_REQBUFS, &request);

    camera->memory = memory;
    camera->buffers = (uint32_t)min_u64(request.count, CAMERA_MAX_BUFFERS);
    return result == 0 && !request.count ? -(errno = ENOMEM) : result;
}

static int use_driver_buffers(struct camera *camera, struct error *error)
{
    if (request_buffers(camera, V4L2_MEMORY_MMAP) < 0)
        return failed("cannot get its buffers", error);
    for (uint32_t i = 0; i < camera->buffers; i++) {
        struct v4l2_buffer buffer = buffer_of(camera, i);
        void *data = MAP_FAILED;

        if (v4l2_call(camera->fd, VIDIOC_QUERYBUF, &buffer) == 0)
            data = mmap(NULL, buffer.length, PROT_READ, MAP_SHARED, camera->fd, buffer.m.offset);
        if (data == MAP_FAILED)
            return failed("cannot map its buffers", error);
        camera->mapped[i] = data;
        camera->mapped_bytes[i] = buffer.length;
    }
    return 0;
}

static int choose_memory(struct camera *camera, struct error *error)
{
    if (camera->pixels.bytesperline != camera->input->line_bits / 8)
        print_message(
            "the driver's lines are %u bytes apart, so frames are copied; `line_stride = %u` on "
            "the input avoids that",
            camera->pixels.bytesperline, camera->pixels.bytesperline);
    else if (camera->pixels.sizeimage > geometry_bytes(camera->input, camera->input->lines))
        print_message(
            "the driver wants %u bytes for a frame, so frames are copied; more `lines` on the "
            "input avoid that",
            camera->pixels.sizeimage);
    else if (request_buffers(camera, V4L2_MEMORY_USERPTR) == 0)
        return 0;
    else
        print_message("the driver writes only its own buffers, so frames are copied");
    return use_driver_buffers(camera, error);
}

static int open_camera(const struct camera_request *request, struct camera **opened,
                       struct error *error)
{
    struct camera *camera = *opened = calloc(1, sizeof *camera);

    if (!camera)
        return error_set(error, -ENOMEM, "out of memory");
    camera->input = &request->input->geometry;

    camera->fd = open(request->device, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    if (camera->fd < 0)
        return failed(errno == EACCES ? "cannot open it without the group video" : "cannot open it",
                      error);
    int result = v4l2_set_up(camera->fd, request, &camera->pixels, error);

    return result < 0 ? result : choose_memory(camera, error);
}

static int give(const struct camera *camera, uint32_t index)
{
    struct v4l2_buffer buffer = buffer_of(camera, index);

    if (camera->memory == V4L2_MEMORY_USERPTR) {
        buffer.m.userptr = (uintptr_t)camera->slots[index];
        buffer.length = camera->pixels.sizeimage;
    }
    return v4l2_call(camera->fd, VIDIOC_QBUF, &buffer);
}

static int queue(struct camera *camera, uint32_t index, void *data, struct error *error)
{
    if (index >= camera->buffers)
        return -ENOBUFS;
    camera->slots[index] = data;
    int result = give(camera, index);

    /* A driver that needs memory in one physical piece says so only when it is given some. */
    if (result < 0 && !camera->has_queued && camera->memory == V4L2_MEMORY_USERPTR) {
        print_message("the driver cannot write into slots, so frames are copied");
        if ((result = use_driver_buffers(camera, error)) < 0)
            return result;
        result = give(camera, index);
    }
    camera->has_queued = true;
    return result < 0 ? failed("cannot queue a buffer", error) : 0;
}

static void copy_lines(const struct camera *camera, uint32_t index)
{
    size_t stride = camera->input->line_bits / 8;

    for (size_t line = 0; line < camera->pixels.height; line++)
        memcpy((char *)camera->slots[index] + line * stride,
               (const char *)camera->mapped[index] + line * camera->pixels.bytesperline,
               min_u64(stride, camera->pixels.bytesperline));
}

static uint64_t timestamp_of(const struct v4l2_buffer *buffer)
{
    uint64_t ns = (uint64_t)buffer->timestamp.tv_sec * NS_PER_S +
                  (uint64_t)buffer->timestamp.tv_usec * NS_PER_US;

    if ((buffer->flags & V4L2_BUF_FLAG_TIMESTAMP_MASK) != V4L2_BUF_FLAG_TIMESTAMP_MONOTONIC)
        return ns;
    return ns + clock_read_ns(CLOCK_REALTIME) - clock_now_ns();
}

static int await_frame(struct camera *camera, int timeout_ms, struct capture *capture,
                       struct error *error)
{
    struct v4l2_buffer buffer = buffer_of(camera, 0);
    uint64_t frame_bytes = (uint64_t)camera->pixels.bytesperline * camera->pixels.height;

    if (!camera->started && v4l2_call(camera->fd, VIDIOC_STREAMON, &buffer.type) < 0)
        return failed("cannot start it", error);
    camera->started = true;
    if (stop_wait(camera->fd, POLLIN, clock_now_ns() + (uint64_t)timeout_ms * NS_PER_MS) < 0)
        return -EAGAIN;
    if (v4l2_call(camera->fd, VIDIOC_DQBUF, &buffer) < 0)
        return errno == EAGAIN ? -EAGAIN : failed("cannot take a frame", error);
    /* Some drivers do not count, and a count that went back is no gap. */
    int32_t ahead = (int32_t)(buffer.sequence - camera->next_sequence);

    *capture = (struct capture){
        .buffer = buffer.index,
        .is_whole = !(buffer.flags & V4L2_BUF_FLAG_ERROR) && buffer.bytesused >= frame_bytes,
        .lines = camera->pixels.height,
        .dropped = camera->has_sequence && ahead > 0 ? (uint64_t)ahead : 0,
        .timestamp_ns = timestamp_of(&buffer),
        .counter = buffer.sequence,
    };
    camera->has_sequence = true;
    camera->next_sequence = buffer.sequence + 1;
    if (capture->is_whole && camera->memory == V4L2_MEMORY_MMAP)
        copy_lines(camera, buffer.index);
    return 0;
}

static void close_camera(struct camera *camera)
{
    int type = V4L2_BUF_TYPE_VIDEO_CAPTURE;

    if (camera->started)
        v4l2_call(camera->fd, VIDIOC_STREAMOFF, &type);
    for (size_t i = 0; i < CAMERA_MAX_BUFFERS && camera->mapped[i]; i++)
        munmap(camera->mapped[i], camera->mapped_bytes[i]);
    if (camera->fd >= 0)
        close(camera->fd);
    free(camera);
}

static int feed(char **words, struct error *error)
{
    static const struct camera_driver driver = {
        .scheme = "v4l2:",
        .about = "Feeds INPUT from a Video4Linux camera, which it sets to the input's format and "
                 "size.\nCAMERA is such as v4l2:/dev/video0. Each FEATURE is a control as "
                 "v4l2-ctl names it.",
        .open = open_camera,
        .queue = queue,
        .wait = await_frame,
        .close = close_camera,
    };

    return camera_feed(&driver, words, error);
}

int main(int argc, char **argv)
{
    (void)argc;
    return tool_main(feed, argv);
}
