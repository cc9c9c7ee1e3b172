/* Chooses the channels and bins that the reference must work out to bound some results. */
#include "common/reference/reference.h"

/* Bins in a list's stretch, beside those that they are compared with. */
#define LEAST_SEARCHED 4

/* From the start of a band that `job` affords, or else of the narrowest. */
static void fit_to_bands(const struct recipe *recipe, struct reference_job *job)
{
    const struct bin_band *bands = recipe_at(recipe, recipe->bands.table);
    uint32_t total = recipe->frame_stage.bins;
    uint32_t start = job->first_bin % recipe->bands.count;
    uint32_t affordable = job->bins;

    job->first_bin = 0;
    job->bins = total;
    for (uint32_t i = 0; i < recipe->bands.count && job->bins > affordable; i++) {
        const struct bin_band *band = &bands[(start + i) % recipe->bands.count];

        if (band->first + band->count <= total && band->count < job->bins) {
            job->first_bin = band->first;
            job->bins = band->count;
        }
    }
    job->bins = (uint32_t)max_u64(job->bins, affordable);
}

void reference_fit(const struct recipe *recipe, struct reference_job *job)
{
    uint32_t total = recipe->frame_stage.bins;

    if (reference_joins_channels(recipe)) {
        job->first_channel = 0;
        job->channels = recipe->frame_stage.channels;
    }
    if (recipe->bands.count) {
        fit_to_bands(recipe, job);
    } else if (recipe->detect.kind != DETECT_NONE) {
        uint64_t least = 2 * max_u64(recipe->detect.reach, 1) + LEAST_SEARCHED;

        job->bins = (uint32_t)min_u64(max_u64(job->bins, least), total);
        job->first_bin -= (uint32_t)min_u64(job->bins / 2, job->first_bin);
    } else {
        return;
    }
    job->is_stretch = true;
    job->first_bin = (uint32_t)min_u64(job->first_bin, total - job->bins);
}
