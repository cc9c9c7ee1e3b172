/* How much of a recipe a self-test tries. */
#pragma once

enum selftest_depth {
    SELFTEST_QUICK, /* a few lines through the same kernels and plans: for every few seconds */
    SELFTEST_FULL,  /* at the configured frame size, up to a cap on memory: before serving */
};
