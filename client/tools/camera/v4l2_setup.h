/* Sets a V4L2 device's format, controls and rate to suit an input. */
#pragma once

#include "client/tools/camera/camera.h"

#include <linux/videodev2.h>

/* ioctl(), repeated after a signal. Returns 0 or a negative errno value, and leaves errno set. */
int v4l2_call(int fd, unsigned long request, void *argument);

/* `*pixels` is what the driver settled on: its stride may differ from the input's. */
int v4l2_set_up(int fd, const struct camera_request *request, struct v4l2_pix_format *pixels,
                struct error *error);
