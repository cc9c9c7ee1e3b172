/* The kernels of one shape, loaded on the GPU. Plans of the same shape share them. */
#pragma once

#include "cuda/device/device.h"

struct module {
    struct module *next;
    struct shape shape;
    uint32_t holders;
    CUmodule handle;
    CUfunction kernels[KERNEL_COUNT];
    uint32_t resident_blocks; /* of the fused kernel, that the whole GPU runs at once */
};

/* Compiles them, unless another plan or the cache has them. */
int module_hold(struct backend *backend, const struct shape *shape, struct module **held,
                struct error *error);

/* Accepts NULL. */
void module_release(struct backend *backend, struct module *held);
