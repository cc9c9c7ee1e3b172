/* The link's limits: bare copies between the GPU and shared memory like that of the rings. */
#pragma once

#include "cuda/device/device.h"

enum link_test {
    LINK_BOTH,
    LINK_BULK,
    LINK_ONE,
};

int measure_link(struct backend *backend, enum link_test test, const struct recipe *recipe,
                 double *seconds, struct error *error);
