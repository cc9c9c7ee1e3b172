/* Gives each plan of a test the next instruction set that this processor has. */
#include "daemon/engine/cpu/choice.h"
#include "daemon/engine/cpu/plan.h"

/* The linker sends the test's calls of backend_plan() to the wrapper. */
__typeof__(backend_plan) __real_backend_plan, __wrap_backend_plan;

int __wrap_backend_plan(struct backend *backend, const struct recipe *recipe,
                        struct backend_plan **plan, struct error *error)
{
    static size_t rank;

    if (!variant_usable(rank))
        rank = 0;
    backend->variant = variant_usable(rank++);
    return __real_backend_plan(backend, recipe, plan, error);
}
