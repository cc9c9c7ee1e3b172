/* Keeps the strongest detections of a frame in its list: while open, a heap with the weakest first.
 */
#include "common/recipe/detections.h"

static uint32_t listed(struct detection *list, uint32_t list_lines)
{
    return (uint32_t)min_u64(*list_found(list, list_lines), list_lines);
}

/* Puts `item` in the place of the weakest of `count`. */
static void sink(struct detection *heap, uint32_t count, struct detection item)
{
    uint32_t at = 0;

    for (uint32_t child = 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && detection_precedes(&heap[child], &heap[child + 1]);
        if (!detection_precedes(&item, &heap[child]))
            break;
        heap[at] = heap[child];
    }
    heap[at] = item;
}

/* Adds `item` to the `at` that are there. */
static void rise(struct detection *heap, uint32_t at, struct detection item)
{
    for (; at > 0 && detection_precedes(&heap[(at - 1) / 2], &item); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = item;
}

void detections_open(struct detection *list, uint32_t list_lines)
{
    uint32_t count = listed(list, list_lines);

    for (uint32_t i = 0; i < count / 2; i++) {
        struct detection stronger = list[i];

        list[i] = list[count - 1 - i];
        list[count - 1 - i] = stronger;
    }
}

void detections_try(const struct search *search, uint32_t bin)
{
    const struct recipe *recipe = search->recipe;
    const struct detect_step *step = &recipe->detect;
    const float *mask = recipe_at(recipe, step->mask);
    uint32_t most = recipe->contract.list_lines;
    uint32_t *found = list_found(search->list, most);
    struct detection item;

    if (!detect_is_peak(step, &search->map, search->line, bin) ||
        !detect_passes(step, &recipe->scale, step->mask ? mask + search->first_bin : mask,
                       &search->map, search->line, bin, &item))
        return;
    item.line += (float)search->first_line;
    item.channel = (float)search->channel;
    item.bin += (float)search->first_bin;
    if (*found < most)
        rise(search->list, *found, item);
    else if (detection_precedes(&item, search->list))
        sink(search->list, most, item);
    *found += *found < UINT32_MAX;
}

void detections_close(struct detection *list, uint32_t list_lines)
{
    for (uint32_t count = listed(list, list_lines); count > 1; count--) {
        struct detection weakest = list[0];

        sink(list, count - 1, list[count - 1]);
        list[count - 1] = weakest;
    }
}
