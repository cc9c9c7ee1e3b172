/* Picks a bare test by name. The tests borrow the first worker, which must be idle. */
#include "cuda/measure/link.h"
#include "cuda/measure/resident.h"
#include "cuda/measure/transforms.h"

#include <errno.h>

int backend_measure(struct backend *backend, const char *name, const struct recipe *recipe,
                    double *seconds, struct error *error)
{
    if (!strcmp(name, "copy-both"))
        return measure_link(backend, LINK_BOTH, recipe, seconds, error);
    if (!strcmp(name, "copy-bulk"))
        return measure_link(backend, LINK_BULK, recipe, seconds, error);
    if (!strcmp(name, "copy-one"))
        return measure_link(backend, LINK_ONE, recipe, seconds, error);
    if (!strcmp(name, "copy-device") || !strcmp(name, "copy-device-bulk"))
        return measure_resident(backend, false, strstr(name, "bulk"), recipe, seconds, error);
    if (!strcmp(name, "resident") || !strcmp(name, "resident-bulk"))
        return measure_resident(backend, true, strstr(name, "bulk"), recipe, seconds, error);
    if (!strcmp(name, "cufft-bulk"))
        return measure_transforms(backend, recipe, seconds, error);
    return error_set(error, -ENOTSUP, "the CUDA engine has no test `%s`", name);
}
