/* The driver's own interface and NVRTC. They are loaded by name, so that a lack has its message. */
#include "cuda/compile/libraries.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>

#define FUNCTION(name) &&(functions->name = (__typeof__(name) *)dlsym(library, #name))

int driver_load(struct driver *functions, struct error *error)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);

    if (library EACH_DRIVER_FUNCTION)
        return 0;
    return error_set(error, -ENOEXEC, "cannot load the NVIDIA driver; install it again (%s)",
                     dlerror());
}

int nvrtc_load(struct nvrtc *functions, struct error *error)
{
    const int major = CUDA_VERSION / 1000;
    char name[32];

    snprintf(name, sizeof(name), "libnvrtc.so.%d%s", major, major == 11 ? ".2" : "");

    void *library = dlopen(name, RTLD_NOW);

    if (library EACH_NVRTC_FUNCTION)
        return 0;
    return error_set(error, -ENOEXEC,
                     "cannot load NVRTC, which compiles the kernels; install the cuda-nvrtc "
                     "package of CUDA %d, or set `engine = cpu` (%s)",
                     major, dlerror());
}
