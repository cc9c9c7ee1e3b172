/* A frame of results that is a list of detections, and not an image. */
#pragma once

#include "common/contract/contract.h"

#define DETECTION_VALUES 5

/* A line of such a frame. The first three are indices of the results that were searched. */
struct detection {
    float line;
    float channel;
    float bin;
    float level;
    float threshold; /* or CFAR's mean */
};

/* The order of a list: strongest first, and then by place. */
SHARED_INLINE bool detection_precedes(const struct detection *a, const struct detection *b)
{
    if (a->level != b->level)
        return a->level > b->level;
    if (a->line != b->line)
        return a->line < b->line;
    return a->channel != b->channel ? a->channel < b->channel : a->bin < b->bin;
}

/* How many were found. It follows the room for `list_lines` of them, which holds the first. */
SHARED_INLINE uint32_t *list_found(void *frame, uint32_t list_lines)
{
    return (uint32_t *)((struct detection *)frame + list_lines);
}

/* The room that any frame of a recipe's results needs. */
static inline uint64_t contract_output_bytes(const struct contract *contract)
{
    return geometry_bytes(&contract->output, contract->output.lines) +
           (contract->list_lines ? sizeof(uint32_t) : 0);
}
