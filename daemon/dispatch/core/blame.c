/* What is held against jobs, pipelines and results when engines go down. */
#include "daemon/dispatch/core/blame.h"

void strikes_add(struct strikes *strikes, uint32_t engine, bool was_alone)
{
    strikes->recalls++;
    strikes->recalled_from = engine;
    if (was_alone) {
        strikes->count++;
        strikes->struck_by = engine;
    }
}

void strikes_excuse(struct strikes *strikes, uint32_t engine)
{
    strikes->count -= strikes->struck_by == engine;
    strikes->recalls -= strikes->recalled_from == engine;
}

bool blame_add_failure(struct blame *blame)
{
    if (++blame->failures_in_a_row != FAILURES_THAT_DISABLE)
        return false;
    blame->disabled = true;
    return true;
}

void doubt_extend(struct doubt *doubt, struct doubt more)
{
    uint64_t frames = doubt->frames + more.frames;

    /* The second of two engines to fail may have been the first to go wrong. */
    if (!doubt->frames || (more.frames && more.from_place < doubt->from_place))
        *doubt = more;
    doubt->frames = frames;
}
