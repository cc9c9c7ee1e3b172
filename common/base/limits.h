/* The stated limits. Each is checked before anything is allocated. */
#pragma once

#include "common/base/numbers.h"

#define LIMIT_FFT_SIZE (UINT32_C(1) << 24)
#define LIMIT_FRAME_BYTES (4 * GIB)
#define LIMIT_STREAMS 64
#define LIMIT_CONSUMERS 32 /* of one stream */
#define LIMIT_CONTROL_BYTES (64 * MIB)
#define LIMIT_SLOTS 65536 /* of one stream */
#define LIMIT_WORKERS 64  /* of one engine */
#define LIMIT_DEVICES 8
/* Of pipelines' settings that wait behind frames of older ones, in all. */
#define LIMIT_VERSIONS 64

/* The name of a stream or a client, with its NUL. */
#define NAME_BYTES 64
