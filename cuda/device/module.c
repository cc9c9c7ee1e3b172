/* The kernels of one shape, loaded on the GPU. Plans of the same shape share them. */
#include "cuda/device/module.h"

#include <stdlib.h>

#define KERNEL(name) #name,
static const char *const kernel_names[] = {EACH_KERNEL};
#undef KERNEL

static CUresult prepare_fused(const struct backend *backend, struct module *module)
{
    const struct fused_shape *fused = &module->shape.fused;
    CUresult code = CUDA_SUCCESS;
    int blocks = 0;

    for (int kernel = KERNEL_fused_results; !code && kernel <= KERNEL_first_stage; kernel++)
        code = backend->driver.cuFuncSetAttribute(module->kernels[kernel],
                                                  CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                                  (int)fused->shared_bytes);
    if (!code)
        code = backend->driver.cuOccupancyMaxActiveBlocksPerMultiprocessor(
            &blocks, module->kernels[KERNEL_fused_results], (int)fused_threads(fused),
            fused->shared_bytes);
    module->resident_blocks = (uint32_t)max_u64(blocks, 1) * backend->gpu.multiProcessorCount;
    return code;
}

/* Looking a kernel up loads it, so that its first launch does not have to. */
static int load(struct backend *backend, struct module *module, struct error *error)
{
    struct image image = {0};
    int result = compiler_compile(&backend->compiler, &module->shape, &image, error);

    if (result == 0) {
        CUresult code = backend->driver.cuModuleLoadData(&module->handle, image.data);

        for (int kernel = 0; !code && kernel < KERNEL_COUNT; kernel++)
            code = backend->driver.cuModuleGetFunction(&module->kernels[kernel], module->handle,
                                                       kernel_names[kernel]);
        if (!code && module->shape.fused.passes)
            code = prepare_fused(backend, module);
        result = check_driver_call(code, "load the kernels", error);
    }
    free(image.data);
    return result;
}

int module_hold(struct backend *backend, const struct shape *shape, struct module **held,
                struct error *error)
{
    struct module *module = backend->modules;

    while (module && memcmp(&module->shape, shape, sizeof(*shape)) != 0)
        module = module->next;
    if (module) {
        module->holders++;
        *held = module;
        return 0;
    }
    module = malloc(sizeof(*module));
    if (!module)
        return error_from_errno(error, "cannot plan a recipe");
    *module = (struct module){.next = backend->modules, .shape = *shape, .holders = 1};
    backend->modules = module;

    int result = load(backend, module, error);

    if (result < 0)
        module_release(backend, module);
    else
        *held = module;
    return result;
}

void module_release(struct backend *backend, struct module *held)
{
    if (!held || --held->holders > 0)
        return;

    struct module **link = &backend->modules;

    while (*link != held)
        link = &(*link)->next;
    *link = held->next;
    if (held->handle)
        (void)backend->driver.cuModuleUnload(held->handle);
    free(held);
}
