/* The driver's own interface and NVRTC. They are loaded by name, so that a lack has its message. */
#pragma once

#include "common/base/error.h"

#include <cuda.h>
#include <nvrtc.h>

#define EACH_DRIVER_FUNCTION                                                                       \
    FUNCTION(cuCtxGetCurrent)                                                                      \
    FUNCTION(cuCtxSetCurrent)                                                                      \
    FUNCTION(cuModuleLoadData)                                                                     \
    FUNCTION(cuModuleUnload)                                                                       \
    FUNCTION(cuModuleGetFunction)                                                                  \
    FUNCTION(cuFuncSetAttribute)                                                                   \
    FUNCTION(cuOccupancyMaxActiveBlocksPerMultiprocessor)                                          \
    FUNCTION(cuLaunchKernel)

#define EACH_NVRTC_FUNCTION                                                                        \
    FUNCTION(nvrtcVersion)                                                                         \
    FUNCTION(nvrtcGetErrorString)                                                                  \
    FUNCTION(nvrtcGetNumSupportedArchs)                                                            \
    FUNCTION(nvrtcGetSupportedArchs)                                                               \
    FUNCTION(nvrtcCreateProgram)                                                                   \
    FUNCTION(nvrtcDestroyProgram)                                                                  \
    FUNCTION(nvrtcCompileProgram)                                                                  \
    FUNCTION(nvrtcGetProgramLogSize)                                                               \
    FUNCTION(nvrtcGetProgramLog)                                                                   \
    FUNCTION(nvrtcGetCUBINSize)                                                                    \
    FUNCTION(nvrtcGetCUBIN)                                                                        \
    FUNCTION(nvrtcGetPTXSize)                                                                      \
    FUNCTION(nvrtcGetPTX)

#define FUNCTION(name) __typeof__(name) *name; // NOLINT(bugprone-macro-parentheses)
struct driver {
    EACH_DRIVER_FUNCTION
};

struct nvrtc {
    EACH_NVRTC_FUNCTION
};
#undef FUNCTION

/* Each stays loaded until the process ends. They return 0 or -ENOEXEC. */
int driver_load(struct driver *driver, struct error *error);
int nvrtc_load(struct nvrtc *nvrtc, struct error *error);
