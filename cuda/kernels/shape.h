/*
 * What a recipe's kernels are compiled for: its sizes, format and steps. Nothing here comes from
 * the values of a table. To the kernels it is the constant SHAPE, so every test of it is free.
 */
#pragma once

#include "common/recipe/recipe.h"

#define WARP_THREADS 32
#define BLOCK_THREADS 256 /* of every kernel but the fused ones */
#define VECTOR_BYTES 16   /* the widest load or store */
#define WORD_BITS 32
#define POINT_BYTES 8
#define SHORT_CODE_BITS 16
#define CACHE_LINE_BYTES 128
#define SECTOR_THREADS 8 /* fewer move less than a sector of memory together */
#define BANK_POINTS 16   /* that shared memory gives at once, if no two share a bank */

#define TAPS_TOGETHER 4   /* in one vector */
#define CELLS_TOGETHER 4U /* that a thread of the frame stage takes */
#define MOST_BAND_ROWS 2U
#define RUN_FAN 16U      /* the lines that it sums */
#define MOMENTS_FAN 32U  /* those whose moments it sums first */
#define TAPS_AT_ONCE 16U /* whose real samples a thread of the filter loads together */
#define GATHERED_SAMPLES                                                                           \
    (TAPS_AT_ONCE * BLOCK_THREADS) /* that a block turns from rows to columns */
#define MOST_HELD_TAPS 32U
#define MOST_BANK_LINES 3U
#define MOST_BANK_CODES 16U /* of a tap, that a thread of the fused kernel filters together */
#define PATCH_CELLS 2048U   /* that a block searches */
#define MOST_RADIX 32
#define MOST_PASSES 5
#define MOST_GROUP 16       /* teams */
#define MOST_HELD 64        /* the points that one thread holds */
#define LANE_SAMPLES 8      /* neighbours that a lane sums, before its warp joins them */
#define CHUNK_SAMPLES 2048U /* that a warp sums, of a line that goes through cuFFT */

/* A pass of the fused transform makes transforms of done * radix points from those of `done`. */
struct pass {
    uint32_t radix;
    uint32_t done;
    uint32_t rounds;      /* the butterflies that one thread does */
    uint32_t pitch;       /* in shared memory, in points, from one of its transforms to the next */
    uint32_t twiddles_at; /* [powers][done * earlier] */
};

/* A line that no block can hold is transformed in two stages, by way of the GPU's memory. */
enum stage {
    STAGE_WHOLE,
    STAGE_FIRST,  /* transforms of every `columns`-th sample */
    STAGE_SECOND, /* for each of their bins, a transform across them */
    STAGE_ACROSS, /* no part of a line: a transform across lines or channels */
};

/* Which of a recipe's kernels a shape is for. */
enum role {
    ROLE_LINES,
    ROLE_FILTER, /* `length` has all taps, and `size` is that of one */
    ROLE_ACROSS, /* `size` is the transform's, and `length` the most rows that it gets */
    ROLE_CELLS,  /* all later steps. `bins` are a result's values */
};

/* For the frame stage. */
struct frame_shape {
    uint32_t channels; /* of the spectra that are read; 1 for the transform across them */
    uint32_t bins;
    uint32_t summed; /* channels whose power a team adds */
    uint32_t transmitters;

    uint32_t is_complex;
    uint32_t flip; /* enum flip */
    uint32_t is_sinusoid;
    uint32_t combines;
    uint32_t averages;
    uint32_t statistic; /* enum statistic */
    uint32_t repeats;
    uint32_t repeat_mode;
    uint32_t has_bands;
    uint32_t band_mode;
    uint32_t detect; /* enum detect */
};

/* For `detect`. A block searches a patch of a map. */
struct search_shape {
    uint32_t map_lines; /* 1: each line stands alone */
    uint32_t guard;
    uint32_t reach; /* of the cells that count: 1, but for CFAR */
    uint32_t patch_lines;
    uint32_t patch_bins;
    uint32_t is_staged; /* the patch and all within its reach fit shared memory */
};

/*
 * A team of threads transforms a line of one channel. The teams of a group take neighbouring
 * channels of one interleaved line, or neighbouring columns of a stage, and a block holds one group
 * or several.
 */
struct fused_shape {
    uint32_t stage;
    uint32_t points;  /* of a team's transform */
    uint32_t columns; /* such transforms in a line */
    uint32_t earlier; /* the points of the stage before, or 1 */
    uint32_t passes;  /* 0: the transform is cuFFT's */
    struct pass pass[MOST_PASSES];
    uint32_t unpairing_at; /* among the twiddles */
    uint32_t team;         /* a power of two, or whole warps */
    uint32_t group;        /* in teams: a power of two */
    uint32_t groups;
    uint32_t least_blocks; /* that must fit a multiprocessor together, which caps the registers */
    uint32_t keeps_tables; /* a thread's twiddles and window stay in its registers */

    /*
     * Shared memory has room for each team, then each group's next line, then the warps' sums. A
     * filter bank has that room for each of its lines, then each group's pages, then its sums.
     */
    uint32_t team_bytes;
    uint32_t staged_bytes; /* 0: codes are read where they lie */
    uint32_t staged_at;
    uint32_t sums_at;
    uint32_t shared_bytes;
};

/* Where the fused kernel sums products of channels. `frame` says of how many, and for what. */
struct product_shape {
    uint32_t lanes;     /* the threads that share the points of a team. 0: it sums none */
    uint32_t partners;  /* the teams whose points a thread takes, beside the reference's */
    uint32_t has_units; /* a power may leave float32 */
};

/* Where the fused kernel is its own filter bank. The shape's `length` is then that of one tap. */
struct bank_shape {
    uint32_t taps; /* 0: it is none */
    uint32_t hop;
    uint32_t page;   /* samples that lie together in memory, and divide a tap and a hop */
    uint32_t places; /* the neighbours that a thread takes together */
    uint32_t lines;  /* that are filtered at once */
};

/* Only uint32_t, so that its words in order are its initialiser. */
struct shape {
    uint32_t type; /* enum sample_type */
    uint32_t is_complex;
    uint32_t big_endian;
    uint32_t swap_iq;
    uint32_t left; /* as in struct step_decoder */
    uint32_t right;
    uint32_t interleaved;  /* the channels that take turns in a line, or 1 */
    uint32_t one_channel;  /* is selected */
    uint32_t group_codes;  /* that are packed together: 1, 2 or 4 */
    uint32_t alignment;    /* in bits, up to a vector's, of each line of each channel */
    uint32_t starts_whole; /* each of them starts a group */
    uint32_t joined;       /* kept.samples of a continuous signal, else 0 */
    uint32_t paging;       /* the alignment of each contract_page(), if whole words; else 0 */
    uint32_t has_fraction; /* an offset is more than one float32 holds */
    uint32_t scales;       /* the decoders' scales are not all 1 */
    uint32_t dithers;      /* as recipe_dithers() says */

    uint32_t length;
    uint32_t background; /* enum background */
    uint32_t taps;
    uint32_t resampled;
    uint32_t complex_window;
    uint32_t is_filtered; /* its input is the filter's buffer */
    uint32_t unwindowed;  /* the filter has done that */
    /* Lines that are a stride apart begin so many whole taps apart. 0: no use is made of that. */
    uint32_t filter_stride;
    uint32_t filter_advance;
    uint32_t gathered;     /* with one tap, the channels that a block takes together */
    uint32_t filtered_hop; /* in the filter's buffer, where sorted lines may overlap */
    uint32_t bypasses;     /* the transform */
    uint32_t source_scale; /* enum scale, of what bypasses it */
    uint32_t size;
    uint32_t paired;  /* real samples are transformed in pairs, as half as many points */
    uint32_t mirrors; /* or else, in two stages, half of the bins stand for their conjugates */
    uint32_t points;

    uint32_t first_bin;
    uint32_t bins;
    uint32_t pattern; /* enum fixed_pattern */
    uint32_t normalizes;
    uint32_t weights_bins;
    uint32_t averages;
    uint32_t rule;   /* enum merge */
    uint32_t scale;  /* enum scale */
    uint32_t output; /* enum sample_type */

    uint32_t spread; /* the points or bins that a thread makes on either side of cuFFT */
    struct fused_shape fused;
    struct fused_shape first_stage; /* compiled by itself, as `fused` */
    struct product_shape products;
    struct bank_shape bank;

    uint32_t role;
    struct frame_shape frame;
    struct search_shape search;
};

SHARED_INLINE uint32_t ceiling(uint32_t value, uint32_t divisor)
{
    return (value + divisor - 1) / divisor;
}

SHARED_INLINE uint32_t fused_threads(const struct fused_shape *fused)
{
    return fused->groups * fused->group * fused->team;
}

/* The teams that a line takes. Where they sum products, each block has the reference again. */
SHARED_INLINE uint32_t shape_seats(const struct shape *shape, uint32_t channels)
{
    uint32_t teams = shape->fused.groups * shape->fused.group;

    return shape->products.lanes ? ceiling(shape->frame.channels - 1, teams - 1) * teams : channels;
}

/* In points, from one column of the first stage's results to the next. */
SHARED_INLINE uint32_t shape_column_pitch(const struct shape *shape)
{
    uint32_t points = shape->first_stage.points;

    return ceiling(shape->mirrors ? points / 2 + 1 : points, BANK_POINTS) * BANK_POINTS;
}

/* Floats in one sample of the input. */
SHARED_INLINE uint32_t shape_components(const struct shape *shape)
{
    return shape->is_complex ? 2 : 1;
}

SHARED_INLINE uint32_t shape_code_bits(const struct shape *shape)
{
    return code_bits_of((enum sample_type)shape->type);
}

SHARED_INLINE bool shape_is_float(const struct shape *shape)
{
    return shape->type == SAMPLE_F32 || shape->type == SAMPLE_F64;
}

/* Whether a code is all of one byte, or of two with the low one first. */
SHARED_INLINE bool shape_fills_bytes(const struct shape *shape)
{
    bool is_short = shape->type == SAMPLE_U8 || shape->type == SAMPLE_S8 ||
                    shape->type == SAMPLE_U16 || shape->type == SAMPLE_S16;

    return is_short && !shape->big_endian && shape->right + shape_code_bits(shape) == WORD_BITS;
}

/* From one sample of a channel to the next. */
SHARED_INLINE uint32_t shape_place_bits(const struct shape *shape)
{
    return shape->interleaved * shape_components(shape) * shape_code_bits(shape);
}

/* A pair is the I and Q of a complex sample, or two real samples. */
SHARED_INLINE uint32_t shape_pairs(const struct shape *shape)
{
    return shape->is_complex ? shape->length : ceiling(shape->length, 2);
}

/* Whether a line's own mean, or a moving one, is its background. */
SHARED_INLINE bool shape_has_means(const struct shape *shape)
{
    return shape->background == BACKGROUND_LINE_MEAN || shape->background == BACKGROUND_HIGHPASS;
}

/* Whether a point needs other samples than its own. */
SHARED_INLINE bool shape_mixes_samples(const struct shape *shape)
{
    return shape->taps || shape->bank.taps || shape->background == BACKGROUND_HIGHPASS;
}

SHARED_INLINE uint32_t shape_value_bytes(const struct shape *shape)
{
    return shape->scale == SCALE_COMPLEX ? POINT_BYTES
                                         : code_bits_of((enum sample_type)shape->output) / 8;
}

/* Floats in an entry of a frame's mean line: the parts of a struct level that count, padded. */
SHARED_INLINE uint32_t shape_level_floats(const struct shape *shape)
{
    return shape_code_bits(shape) >= 32 && shape->type != SAMPLE_F32 ? 4 : 2;
}

/* The threads that share a row of so many values, on either side of cuFFT. */
SHARED_INLINE uint32_t shape_row_threads(const struct shape *shape, uint32_t values)
{
    return ceiling(values, shape->spread);
}

/* The same for its bins. A paired transform gives two from each point up to its middle. */
SHARED_INLINE uint32_t shape_bin_threads(const struct shape *shape)
{
    return shape_row_threads(shape, shape->paired ? shape->points + 2 : shape->points);
}

/* The samples of a line that one thread of a team filters. An odd count meets every bank. */
SHARED_INLINE uint32_t shape_highpass_share(const struct shape *shape)
{
    return ceiling(shape->length, shape->fused.team) | 1;
}

/* The slices that a group of the fused kernel takes in a row. */
SHARED_INLINE uint32_t shape_item_slices(const struct shape *shape)
{
    return shape->bank.taps && !shape->averages ? shape->bank.lines : 1;
}

SHARED_INLINE uint32_t shape_bank_pages(const struct shape *shape)
{
    const struct bank_shape *bank = &shape->bank;

    return bank->taps ? ((bank->lines - 1) * bank->hop + bank->taps * shape->length) / bank->page
                      : 0;
}

/* The line that begins a tap after the first, and so has its samples; or else the lines' count. */
SHARED_INLINE uint32_t shape_bank_lead(const struct shape *shape)
{
    const struct bank_shape *bank = &shape->bank;

    return bank->taps && shape->length % bank->hop == 0
               ? (uint32_t)min_u64(shape->length / bank->hop, bank->lines)
               : bank->lines;
}

/* The interleaved channels of which each thread of a group filters some places. */
SHARED_INLINE uint32_t shape_bank_channels(const struct shape *shape)
{
    return (uint32_t)min_u64(shape->fused.group, shape->interleaved);
}

SHARED_INLINE uint32_t shape_bank_codes(const struct shape *shape)
{
    return shape->bank.places * shape_bank_channels(shape) * shape_components(shape);
}

/* Neighbouring threads of the filter take so many places of one channel, and then of the next. */
SHARED_INLINE uint32_t shape_filter_places(const struct shape *shape)
{
    return shape->interleaved > 2 ? SECTOR_THREADS : WARP_THREADS;
}

/* The blocks that sort so many places of the same channels. */
SHARED_INLINE uint32_t shape_gathering_blocks(const struct shape *shape, uint32_t places)
{
    return ceiling(places, GATHERED_SAMPLES / (shape->gathered ? shape->gathered : 1));
}

/* In the filter's buffer, from one channel to the next. */
SHARED_INLINE uint32_t shape_filtered_pitch(const struct shape *shape, uint32_t lines)
{
    const uint32_t together = CACHE_LINE_BYTES / sizeof(float);

    return ceiling((lines - 1) * shape->filtered_hop + shape->size, together) * together;
}

/* In shared memory, from one channel to the next. The places that a warp reads meet every bank. */
SHARED_INLINE uint32_t shape_gathered_pitch(const struct shape *shape)
{
    return (GATHERED_SAMPLES + WARP_THREADS) / (shape->gathered ? shape->gathered : 1);
}

SHARED_INLINE uint32_t shape_filter_batch(const struct shape *shape)
{
    return TAPS_AT_ONCE / shape_components(shape);
}

/* The lines of a series that one batch of samples makes. */
SHARED_INLINE uint32_t shape_filter_round(const struct shape *shape)
{
    uint32_t advance = shape->filter_advance;

    if (!advance || advance > shape_filter_batch(shape) || advance * shape->size > shape->length)
        return 1;
    return shape_filter_batch(shape) / advance;
}

/* Whether the lines of a series also share the sums of their chunks, each within one tap. */
SHARED_INLINE bool shape_shares_chunks(const struct shape *shape)
{
    return shape->filter_stride && shape->size % (WARP_THREADS * LANE_SAMPLES) == 0;
}

SHARED_INLINE uint32_t shape_chunk_samples(const struct shape *shape)
{
    uint32_t samples = shape_shares_chunks(shape) ? shape->size | CHUNK_SAMPLES : CHUNK_SAMPLES;

    return samples & (0 - samples);
}

SHARED_INLINE uint32_t shape_chunks(const struct shape *shape)
{
    return ceiling(shape->length, shape_chunk_samples(shape));
}

/* Whether a cell of a run sums more than one power, or one product of lines. */
SHARED_INLINE bool shape_has_moments(const struct shape *shape)
{
    return shape->frame.statistic == STATISTIC_KURTOSIS ||
           statistic_is_cross((enum statistic)shape->frame.statistic);
}

/* After `combine`. */
SHARED_INLINE uint32_t shape_joined_channels(const struct shape *shape)
{
    if (shape->frame.statistic == STATISTIC_STOKES)
        return STOKES_PARAMETERS;
    return shape->frame.combines ? 1 : shape->frame.channels;
}

/* Within a tree of sums, where one cell has all that the Stokes parameters need. */
SHARED_INLINE uint32_t shape_summed_channels(const struct shape *shape)
{
    return shape->frame.statistic == STATISTIC_STOKES ? 1 : shape_joined_channels(shape);
}

/* In one line of a tree of moments, which take a vector for each cell. */
SHARED_INLINE uint64_t shape_terms_bytes(const struct shape *shape)
{
    return (uint64_t)shape_summed_channels(shape) * shape->frame.bins * VECTOR_BYTES;
}

/* The threads of the frame stage that share a channel of a line. */
SHARED_INLINE uint32_t shape_cell_threads(const struct shape *shape)
{
    return ceiling(shape->frame.bins, CELLS_TOGETHER);
}

/* The rows whose bands a thread sums together, unless each of their cells takes many loads. */
SHARED_INLINE uint32_t shape_band_rows(const struct shape *shape)
{
    return shape->frame.repeats || (shape->frame.combines && !shape->frame.averages)
               ? 1
               : MOST_BAND_ROWS;
}

/* The lines that the first level of a tree of sums takes together. Each may be many channels. */
SHARED_INLINE uint32_t shape_first_fan(const struct shape *shape)
{
    uint32_t fan = shape_has_moments(shape) ? MOMENTS_FAN : RUN_FAN;

    return shape->frame.combines ? ceiling(fan, shape->frame.channels) : fan;
}

SHARED_INLINE uint32_t search_staged_lines(const struct search_shape *search)
{
    if (search->map_lines == 1)
        return search->patch_lines;
    return (uint32_t)min_u64(search->patch_lines + 2 * search->reach, search->map_lines);
}

SHARED_INLINE uint32_t search_staged_bins(const struct search_shape *search, uint32_t bins)
{
    return (uint32_t)min_u64(search->patch_bins + 2 * search->reach, bins);
}

/* The count of a patch's peaks, room for them, and what is staged. */
SHARED_INLINE uint64_t search_shared_bytes(const struct search_shape *search, uint32_t bins)
{
    return sizeof(uint32_t) + PATCH_CELLS * sizeof(uint16_t) +
           sizeof(float) * search->is_staged * search_staged_lines(search) *
               search_staged_bins(search, bins);
}
