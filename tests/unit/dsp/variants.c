/* Gives each recipe of a test one of this processor's instruction sets, and always the same. */
#include "daemon/engine/cpu/choice.h"
#include "daemon/engine/cpu/plan.h"

/* The linker sends the test's calls of backend_plan() to the wrapper. */
__typeof__(backend_plan) __real_backend_plan, __wrap_backend_plan;

int __wrap_backend_plan(struct backend *backend, const struct recipe *recipe,
                        struct backend_plan **plan, struct error *error)
{
    const struct contract *contract = &recipe->contract;
    size_t usable = 1;

    while (variant_usable(usable))
        usable++;
    backend->variant = variant_usable(
        (contract->input.format.type + contract->input.lines + contract->length) % usable);
    return __real_backend_plan(backend, recipe, plan, error);
}
