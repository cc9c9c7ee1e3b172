/* FNV-1a, which tells changed or damaged bytes. It is no defence against forgery. */
#pragma once

#include "common/base/numbers.h"

#include <stddef.h>

#define DIGEST_START UINT64_C(0xcbf29ce484222325)

static inline uint64_t digest_add(uint64_t digest, const void *data, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++)
        digest = (digest ^ ((const unsigned char *)data)[i]) * UINT64_C(0x100000001b3);
    return digest;
}
