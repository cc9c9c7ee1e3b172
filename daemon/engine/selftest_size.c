/* Chooses how large a self-test's job is, and how much of it the reference works out. */
#include "daemon/engine/selftest_size.h"

#define FULL_BYTES (256 * MIB)
/* Keeps a run of the full test short where windows overlap heavily and few bins are kept. */
#define FULL_POINTS (128 * MIB)
/* A whole run is tried up to these, which is more than the daemon joins small frames to. */
#define RUN_BYTES (8 * MIB)
#define RUN_POINTS (16 * MIB)
#define DISTINCT_POINTS (512 * KIB) /* caps the frames in which no line repeats */
#define FEW_LINES_BYTES MIB         /* caps the lines that no configured frame asks for */
#define LEAST_LINE_BYTES 128        /* a shorter line takes about as long, and counts as so many */

/* Past this size, the reference works out a few bins only. */
#define WHOLE_SPECTRUM_POINTS (256 * KIB)
#define FEW_BINS 16
#define FEWEST_BINS 3

/* Of the full test's distinct lines. Primes, so that no line is mistaken for one 2^n away. */
#define INTEGER_PERIOD 31 /* a small error moves few codes, so an integer output needs many */
#define INTEGER_POINTS (128 * KIB)
#define SHORT_PERIOD 3 /* where lines are long or have many channels */

/* Where the frame stage works across the lines of frames. */
#define DISTINCT_FRAMES 3
#define QUICK_LINES 64                /* of all frames, unless a group needs more */
#define QUICK_FRAME_LINES 5           /* the fewest of which scan = sinusoid moves some */
#define QUICK_DOPPLER_BYTES (4 * MIB) /* of a group's input: short frames have no sharp peaks */
#define CHEAP_GROUP_POINTS (256 * KIB)
#define NEEDED_CELLS 8 /* times the effort's, where a band or CFAR needs many bins */

static const struct effort {
    uint64_t period;     /* distinct lines, at most */
    uint64_t points;     /* that the reference may transform, unless two lines are more */
    uint64_t head_lines; /* that finish an open run, at most */
    uint64_t cells;      /* that the reference takes through the frame stage, where it can choose */
} efforts[] = {
    [SELFTEST_QUICK] = {4, 64 * KIB, 2, 64 * KIB},
    /* A back end may sum up to 32 lines in one way, and more in another. */
    [SELFTEST_FULL] = {7, 256 * KIB, 37, 256 * KIB},
};

static bool is_integer(const struct contract *contract)
{
    return contract->output.format.type != SAMPLE_F32;
}

/* What the reference works through for one line of one channel. */
static uint64_t reference_points(const struct recipe *recipe)
{
    return recipe->contract.taps > 1 ? recipe->contract.points : recipe->transform.size;
}

uint64_t selftest_head_lines(const struct contract *contract, enum selftest_depth depth)
{
    return min_u64(efforts[depth].head_lines, contract->run_lines - 1);
}

static uint64_t distinct_lines(const struct recipe *recipe, enum selftest_depth depth)
{
    const struct effort *effort = &efforts[depth];
    uint64_t points = reference_points(recipe) * recipe->frame_stage.channels;

    if (depth == SELFTEST_QUICK)
        return effort->period;
    if (is_integer(&recipe->contract) && INTEGER_PERIOD * points <= INTEGER_POINTS)
        return INTEGER_PERIOD;
    return effort->period * points <= effort->points ? effort->period : SHORT_PERIOD;
}

/* A whole run between a head and a tail, or else those two alone, where `most` lines allow it. */
static uint64_t lines_for_runs(const struct contract *contract, uint64_t most)
{
    uint64_t ends = 1 + 2 * selftest_head_lines(contract, SELFTEST_FULL);

    if (contract->run_lines > most)
        return min_u64(ends, most);
    return min_u64(ends + contract->run_lines, most);
}

static uint64_t line_bytes(const struct contract *contract)
{
    uint64_t input_bytes =
        divide_up(contract->input.line_bits, contract->kept.samples) * contract->hop / 8;

    return max_u64(input_bytes + geometry_bytes(&contract->output, 1) / contract->run_lines,
                   LEAST_LINE_BYTES);
}

static uint64_t most_full_lines(const struct contract *contract)
{
    return min_u64(FULL_BYTES / line_bytes(contract), FULL_POINTS / contract_line_points(contract));
}

static uint64_t job_lines(const struct recipe *recipe, enum selftest_depth depth)
{
    const struct contract *contract = &recipe->contract;
    uint64_t line_cost = line_bytes(contract);
    uint64_t points = contract_line_points(contract);
    uint64_t work_bytes = sizeof(float) * recipe->transform.size * contract->channels;
    uint64_t frame = contract_frame_lines(contract, 1);
    uint64_t few = max_u64(FEW_LINES_BYTES / max_u64(line_cost, work_bytes), 1);
    uint64_t lines = min_u64(distinct_lines(recipe, depth), few);

    if (depth == SELFTEST_FULL) {
        uint64_t joined = min_u64(RUN_BYTES / line_cost, RUN_POINTS / points);

        lines = max_u64(lines, min_u64(frame, most_full_lines(contract)));
        if (contract_has_runs(contract))
            lines = max_u64(lines, lines_for_runs(contract, joined));
    }
    return min_u64(lines, (MAX_FRAMES - 1) * frame);
}

/*
 * For a recipe that needs whole frames. The reference repeats lines within one frame, or else whole
 * frames, so a job has several only where they are short.
 */
static void fit_to_frames(const struct recipe *recipe, enum selftest_depth depth,
                          struct reference_job *job)
{
    const struct contract *contract = &recipe->contract;
    uint64_t frame = contract->kept.lines;
    uint64_t wanted = job->lines;
    uint64_t affordable = DISTINCT_POINTS / recipe->transform.size;

    job->lines = clamp_u64(wanted, contract_kept_lines(contract, contract->min_lines), frame);

    uint64_t two_frames = job->lines + min_u64(job->lines + 1, frame);

    if (depth == SELFTEST_QUICK && two_frames * contract->channels <= affordable) {
        job->lines = job->period = two_frames;
    } else if (depth == SELFTEST_FULL && wanted > frame && frame <= affordable) {
        job->lines = round_up(wanted, frame);
        job->period = frame;
    }
}

/* The quick test's first line crosses from one frame to the next, if any line can. */
static uint64_t first_sample(const struct contract *contract, enum selftest_depth depth)
{
    uint64_t samples = contract->kept.samples;
    uint64_t first = depth == SELFTEST_QUICK
                         ? samples - divide_up(min_u64(samples, contract->length), 3)
                         : samples / 3;

    return contract->continuous ? first - first % contract_page(contract) : 0;
}

static bool works_on_frames(const struct recipe *recipe)
{
    return recipe->steps & (STEP_BIT(line_fft) | STEP_BIT(scan) | STEP_BIT(repeats));
}

/* Of the reference's frame stage, for each bin of a line. */
static uint64_t bin_cells(const struct recipe *recipe, const struct reference_job *job)
{
    return reference_joins_channels(recipe) ? recipe->contract.channels : job->channels;
}

/* The lines that the reference takes through the frame stage for a frame of so many. */
static uint64_t staged_lines(const struct recipe *recipe, uint64_t lines, uint64_t period)
{
    if (recipe->line_fft.size)
        return recipe->line_fft.size;
    return recipe->scan.kind == SCAN_SINUSOID || contract_has_runs(&recipe->contract)
               ? lines
               : min_u64(lines, period);
}

/* As near to `wanted` as a frame with a result can be. */
static uint64_t frame_lines_near(const struct contract *contract, uint64_t wanted)
{
    uint64_t run = contract->transformed_lines ? 1 : contract->frame_run;
    uint64_t least = contract_kept_lines(contract, contract->min_lines);

    return round_up(clamp_u64(wanted, least, contract->kept.lines), run);
}

static uint64_t wanted_frame_lines(const struct contract *contract, enum selftest_depth depth,
                                   uint64_t frames)
{
    if (depth == SELFTEST_FULL)
        return most_full_lines(contract) / frames;
    if (contract->transformed_lines)
        return max_u64(QUICK_DOPPLER_BYTES / line_bytes(contract) / frames, efforts[depth].period);
    return clamp_u64(QUICK_LINES / frames, 2, QUICK_FRAME_LINES);
}

/* A flip needs both parities, and a run may need many frames. */
uint64_t selftest_frames(const struct recipe *recipe, enum selftest_depth depth)
{
    const struct contract *contract = &recipe->contract;
    uint64_t group = contract->group_frames;
    bool is_cheap =
        group * contract->kept.lines * contract_line_points(contract) <= CHEAP_GROUP_POINTS &&
        2 * group <= QUICK_LINES;

    if (contract_has_runs(contract))
        return max_u64(divide_up(job_lines(recipe, depth), contract->kept.lines), 2);
    return is_cheap || (group == 1 && recipe->scan.flip != FLIP_NONE) ? 2 * group : group;
}

/* Equal frames, of which a few are distinct. Returns the lines that go through the frame stage. */
static uint64_t shape_frames(const struct recipe *recipe, enum selftest_depth depth,
                             struct reference_job *job)
{
    const struct contract *contract = &recipe->contract;
    const struct effort *effort = &efforts[depth];
    uint64_t frames = selftest_frames(recipe, depth);
    uint64_t lines = frame_lines_near(contract, wanted_frame_lines(contract, depth, frames));
    struct reference_job least = {.channels = job->channels, .bins = 1};

    reference_fit(recipe, &least);
    job->frame_period = (uint32_t)clamp_u64(frames, 1, DISTINCT_FRAMES);

    uint64_t affordable =
        NEEDED_CELLS * effort->cells / (frames * least.bins * bin_cells(recipe, job));
    uint64_t period =
        effort->points /
        max_u64((uint64_t)recipe->transform.size * least.channels * job->frame_period, 1);

    if (!recipe->line_fft.size)
        period = min_u64(period, min_u64(affordable / NEEDED_CELLS, INTEGER_PERIOD));
    /* Odd, so that no line is mistaken for one 2^n away. */
    period = max_u64(period | 1, SHORT_PERIOD);
    if (!recipe->line_fft.size && staged_lines(recipe, lines, period) > max_u64(affordable, period))
        lines = frame_lines_near(contract, max_u64(affordable, QUICK_FRAME_LINES));
    job->lines = frames * lines;
    job->period = min_u64(period, lines);
    return frames * staged_lines(recipe, lines, period);
}

struct reference_job selftest_size(const struct recipe *recipe, enum selftest_depth depth)
{
    const struct contract *contract = &recipe->contract;
    uint64_t transforms = max_u64(efforts[depth].points / reference_points(recipe), 2);
    uint64_t distinct = distinct_lines(recipe, depth);
    struct reference_job job = {
        .start = first_sample(contract, depth),
        .lines = job_lines(recipe, depth),
        .period = min_u64(distinct, transforms),
        .bins = recipe->frame_stage.bins,
    };

    if (contract->whole_frames && !works_on_frames(recipe))
        fit_to_frames(recipe, depth, &job);
    job.period = min_u64(job.period, job.lines);
    /* In a signal that repeats, one tap of a filter bank could pass for another. */
    if (recipe->contract.taps > 1 && depth == SELFTEST_QUICK)
        job.lines = job.period;
    /* One that repeats within a transform is a few tones. */
    job.is_noisy = job.period == job.lines ||
                   job.period * contract->hop >= contract->length / recipe->contract.taps;
    job.channels = (uint32_t)min_u64(max_u64(transforms / max_u64(job.period, 1), 2),
                                     recipe->frame_stage.channels);
    if (recipe->transform.size > WHOLE_SPECTRUM_POINTS)
        job.bins = (uint32_t)min_u64(job.bins, FEW_BINS);
    if (!recipe_has_frame_stage(recipe))
        return job;

    uint64_t staged = works_on_frames(recipe) ? shape_frames(recipe, depth, &job) : job.period;

    job.bins = (uint32_t)min_u64(
        max_u64(efforts[depth].cells / (staged * bin_cells(recipe, &job)), FEWEST_BINS), job.bins);
    /* Where only a stretch can be checked, the two tests take different ones. */
    if (depth == SELFTEST_FULL && (recipe->bands.count || contract->list_lines))
        job.first_bin = recipe->frame_stage.bins / 2;
    reference_fit(recipe, &job);
    /* A wide band is paid for with channels. */
    if (recipe->bands.count && !reference_joins_channels(recipe))
        job.channels =
            (uint32_t)min_u64(max_u64(efforts[depth].cells / (staged * job.bins), 2), job.channels);
    return job;
}
