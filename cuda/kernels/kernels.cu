/* The kernels. The engine compiles this for each shape, whose words it passes as SHAPE_WORDS. */
#ifdef __CUDACC_RTC__
#include "cuda/kernels/libc.cuh"

#include "cuda/kernels/shape.h"

/* NVRTC's -default-device puts it on the GPU. Older ones refuse `constexpr __device__`. */
static constexpr shape SHAPE = {SHAPE_WORDS};

#include "cuda/kernels/hardware.cuh"
#endif

#include "cuda/kernels/across.cuh"
#include "cuda/kernels/filter.cuh"
#include "cuda/kernels/fused.cuh"
#include "cuda/kernels/general.cuh"
#include "cuda/kernels/lists.cuh"
#include "cuda/kernels/moments.cuh"
#include "cuda/kernels/reduce.cuh"
#include "cuda/kernels/results.cuh"
#include "cuda/kernels/runs.cuh"
#include "cuda/kernels/stages.cuh"

#define IS_ACROSS (SHAPE.role == ROLE_ACROSS)
#define IS_CELLS (SHAPE.role == ROLE_CELLS)
#define USES_CUFFT (SHAPE.role == ROLE_LINES && FUSED.passes == 0)
#define IS_FILTER (SHAPE.role == ROLE_FILTER)
#define READS_ROWS (USES_CUFFT || IS_FILTER || FUSED.stage == STAGE_FIRST)
#define MAKES_BINS (SHAPE.role == ROLE_LINES && FUSED.stage != STAGE_FIRST)
#define HAS_FRAME_MEAN (MAKES_BINS && SHAPE.background == BACKGROUND_FRAME_MEAN)
#define STUDIES_PATTERN (MAKES_BINS && SHAPE.pattern == FIXED_PATTERN_MIN_VARIANCE)

#define DEFINE_KERNEL(name, bounds, is_needed, body)                                               \
    extern "C" __global__ void bounds name(const launch tile)                                      \
    {                                                                                              \
        if (is_needed)                                                                             \
            body(tile);                                                                            \
    }

template <bool PATTERN> DEVICE_INLINE void run_teams(const launch &tile)
{
    if (FUSED.stage == STAGE_SECOND)
        run_second_stage<PATTERN>(tile);
    else if (PATTERN || SHAPE.averages)
        run_fused<PATTERN, true>(tile);
    else
        run_fused<false, false>(tile);
}

DEVICE_INLINE void run_tree(const launch &tile)
{
    return shape_has_moments(&SHAPE) ? run_sum_moments(tile) : run_sum_runs(tile);
}

DEVICE_INLINE void run_open_run(const launch &tile)
{
    cells mine;

    if (take_cells(mine) > 0)
        return;
    if (shape_has_moments(&SHAPE))
        merge_moments(tile, mine);
    else
        merge_roots(tile, mine);
}

/* clang-format off */
DEFINE_KERNEL(fused_results, FUSED_BOUNDS, !USES_CUFFT && MAKES_BINS, run_teams<false>)
DEFINE_KERNEL(fused_pattern, FUSED_BOUNDS, !USES_CUFFT && STUDIES_PATTERN, run_teams<true>)
DEFINE_KERNEL(first_stage, FUSED_BOUNDS, FUSED.stage == STAGE_FIRST, run_first_stage)
DEFINE_KERNEL(sum_chunks, , READS_ROWS && shape_has_means(&SHAPE), run_sum_chunks)
DEFINE_KERNEL(join_chunks, , READS_ROWS && shape_has_means(&SHAPE), run_join_chunks)
DEFINE_KERNEL(write_samples, , READS_ROWS && SHAPE.taps, run_write_samples)
DEFINE_KERNEL(filter, , IS_FILTER, run_filter)
DEFINE_KERNEL(write_points, , USES_CUFFT && !SHAPE.bypasses, run_write_points)
DEFINE_KERNEL(general_results, , USES_CUFFT, run_general<false>)
DEFINE_KERNEL(general_pattern, , USES_CUFFT && STUDIES_PATTERN, run_general<true>)
DEFINE_KERNEL(sum_columns, , HAS_FRAME_MEAN, run_sum_columns)
DEFINE_KERNEL(join_background, , HAS_FRAME_MEAN, run_join_background)
DEFINE_KERNEL(join_pattern, , STUDIES_PATTERN, run_join_pattern)
DEFINE_KERNEL(join_average, , MAKES_BINS && SHAPE.averages, run_join_average)

DEFINE_KERNEL(across, FUSED_BOUNDS, IS_ACROSS && FUSED.passes, run_across)
DEFINE_KERNEL(gather_columns, , IS_ACROSS && !FUSED.passes, run_gather_columns)
DEFINE_KERNEL(scatter_columns, , IS_ACROSS && !FUSED.passes, run_scatter_columns)
DEFINE_KERNEL(sum_runs, , FRAME.averages, run_tree)
DEFINE_KERNEL(merge_run, , FRAME.averages, run_open_run)
DEFINE_KERNEL(write_cells, , IS_CELLS && !FRAME.has_bands, run_write_cells)
DEFINE_KERNEL(write_bands, , FRAME.has_bands, run_write_bands)
DEFINE_KERNEL(find_keys, , FRAME.detect, run_find_keys)
DEFINE_KERNEL(keep_keys, , FRAME.detect, run_keep_keys)
DEFINE_KERNEL(write_entries, , FRAME.detect, run_write_entries)
/* clang-format on */
