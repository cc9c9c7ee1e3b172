/* One generation of settings, with the rights and the memory that are made from them. */
#include "daemon/slots/setup.h"

/* Memory cannot be taken back, so a stream that anyone loses a right to gets new memory. */
static uint64_t list_narrowed(const struct setup *setup, const struct setup *live)
{
    uint64_t narrowed = 0;

    for (uint32_t i = 0; i < setup->config->stream_count; i++) {
        const struct config_stream *was =
            config_counterpart(live->config, &setup->config->streams[i]);

        if (was &&
            access_narrows(setup->access, i, live->access, (uint32_t)(was - live->config->streams)))
            narrowed |= UINT64_C(1) << i;
    }
    return narrowed;
}

int setup_plan(struct setup *setup, const struct setup *live, struct error *error)
{
    int rc = access_create(&setup->access, setup->config, error);

    if (rc < 0)
        return rc;
    if (live)
        slots_inherit(&setup->slots, setup->config, &live->slots, live->config,
                      list_narrowed(setup, live));
    return budget_plan(&setup->slots.budget, setup->config, error);
}

void setup_release(struct setup *setup, const struct setup *kept)
{
    slots_release(&setup->slots, kept ? &kept->slots : NULL);
    access_destroy(setup->access);
    config_free(setup->config);
    *setup = (struct setup){0};
}
