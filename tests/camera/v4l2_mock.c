/*
 * Preloaded, it answers V4L2's ioctls on a plain file, for what the kernel's vivid does not have.
 * The file holds the one picture, and after it the driver's own buffers. Frame 2 is dropped, and
 * frame 4 comes with an error. The environment describes the device:
 *   MOCK_CODES   its formats, four letters each
 *   MOCK_STRIDE  its bytes a line, if it does not take the one that is asked for
 *   MOCK_FAULT   "own": it writes only its own buffers; "contiguous": it says so only when given
 *                others; "dead": it will not start
 */
#include <errno.h>
#include <linux/videodev2.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define BUFFERS 3 /* fewer than are asked for, as where memory is short */
#define BUFFER_BYTES (1 << 20)
#define CODE_BYTES 4
#define DROPPED 2
#define BROKEN 4

static struct v4l2_pix_format pixels;
static struct v4l2_buffer queue[BUFFERS];
static uint32_t queued, taken, sequence;

static const char *setting(const char *name)
{
    const char *value = getenv(name);

    return value ? value : "";
}

static bool has_fault(const char *fault)
{
    return strcmp(setting("MOCK_FAULT"), fault) == 0;
}

static int list_format(struct v4l2_fmtdesc *offer)
{
    const char *codes = setting("MOCK_CODES");

    if (offer->index >= strlen(codes) / CODE_BYTES)
        return EINVAL;
    memcpy(&offer->pixelformat, codes + (size_t)offer->index * CODE_BYTES, CODE_BYTES);
    return 0;
}

static int set_format(struct v4l2_pix_format *asked)
{
    if (*setting("MOCK_STRIDE"))
        asked->bytesperline = (uint32_t)strtoul(setting("MOCK_STRIDE"), NULL, 0);
    asked->sizeimage = asked->bytesperline * asked->height;
    pixels = *asked;
    return 0;
}

static int list_control(struct v4l2_query_ext_ctrl *query)
{
    if (query->id != V4L2_CTRL_FLAG_NEXT_CTRL)
        return EINVAL;
    *query = (struct v4l2_query_ext_ctrl){V4L2_CID_BRIGHTNESS, V4L2_CTRL_TYPE_INTEGER, "Brightness",
                                          .maximum = 254, .step = 2};
    return 0;
}

static int request_buffers(struct v4l2_requestbuffers *request)
{
    request->count = BUFFERS;
    queued = taken = 0;
    return request->memory == V4L2_MEMORY_USERPTR && has_fault("own") ? EINVAL : 0;
}

static int query_buffer(struct v4l2_buffer *buffer)
{
    buffer->m.offset = (buffer->index + 1) * BUFFER_BYTES;
    buffer->length = pixels.sizeimage;
    return buffer->index < BUFFERS ? 0 : EINVAL;
}

static int queue_buffer(const struct v4l2_buffer *buffer)
{
    if (buffer->index >= BUFFERS)
        return EINVAL;
    if (buffer->memory == V4L2_MEMORY_USERPTR && has_fault("contiguous"))
        return EFAULT;
    queue[queued++ % BUFFERS] = *buffer;
    return 0;
}

static int take_buffer(int fd, struct v4l2_buffer *buffer)
{
    static char picture[BUFFER_BYTES];

    if (taken == queued)
        return EAGAIN;
    *buffer = queue[taken++ % BUFFERS];
    sequence += sequence == DROPPED;
    buffer->flags = sequence == BROKEN ? V4L2_BUF_FLAG_ERROR : 0;
    buffer->sequence = sequence++;
    buffer->timestamp.tv_sec = sequence;
    buffer->bytesused = (uint32_t)pread(fd, picture, pixels.sizeimage, 0);
    if (buffer->memory == V4L2_MEMORY_MMAP)
        return pwrite(fd, picture, pixels.sizeimage, (buffer->index + 1L) * BUFFER_BYTES) < 0
                   ? errno
                   : 0;
    memcpy((void *)buffer->m.userptr, picture,
           pixels.sizeimage); // NOLINT(performance-no-int-to-ptr)
    return 0;
}

/* Returns an errno value. */
static int answer(int fd, unsigned long request, void *argument)
{
    switch (request) {
    case VIDIOC_QUERYCAP:
        ((struct v4l2_capability *)argument)->device_caps =
            V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_STREAMING;
        return 0;
    case VIDIOC_ENUM_FMT:
        return list_format(argument);
    case VIDIOC_S_FMT:
        return set_format(&((struct v4l2_format *)argument)->fmt.pix);
    case VIDIOC_QUERY_EXT_CTRL:
        return list_control(argument);
    case VIDIOC_REQBUFS:
        return request_buffers(argument);
    case VIDIOC_QUERYBUF:
        return query_buffer(argument);
    case VIDIOC_QBUF:
        return queue_buffer(argument);
    case VIDIOC_DQBUF:
        return take_buffer(fd, argument);
    case VIDIOC_STREAMON:
        return has_fault("dead") ? EIO : 0;
    default:
        return 0;
    }
}

__attribute__((visibility("default"))) int ioctl(int fd, unsigned long request, ...)
{
    va_list arguments;

    va_start(arguments, request);
    void *argument = va_arg(arguments, void *);

    va_end(arguments);
    if (_IOC_TYPE(request) != _IOC_TYPE(VIDIOC_QUERYCAP))
        return (int)syscall(SYS_ioctl, fd, request, argument);
    errno = answer(fd, request, argument);
    return errno ? -1 : 0;
}
