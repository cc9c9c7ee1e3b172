/*
 * The whole chain in one kernel, which reads and writes memory once. A group of teams works through
 * a slice line by line, and its next line arrives during each transform.
 */
#pragma once

#include "cuda/kernels/bank.cuh"
#include "cuda/kernels/bins.cuh"
#include "cuda/kernels/fused_input.cuh"
#include "cuda/kernels/products.cuh"

/*
 * Where a group is in its work. An item is a slice of as many channels as it has teams. Where each
 * line is a slice, a filter bank's item has all those that it filters at once.
 */
struct turn {
    uint32_t block_item; /* that of the block's first group */
    uint32_t step;       /* the lines of the slice that are done */
    uint32_t number;     /* of the slice */
    uint32_t channel;    /* of the first team, or its seat */
    slice lines;
    bool has_item; /* else it repeats another's, and stores nothing */
};

DEVICE_INLINE uint32_t channel_groups(const launch &tile)
{
    return ceiling(shape_seats(&SHAPE, tile_channels(tile)), FUSED.group);
}

DEVICE_INLINE uint32_t item_count(const launch &tile)
{
    return ceiling(tile.slices, shape_item_slices(&SHAPE)) * channel_groups(tile);
}

template <bool SUMS> DEVICE_INLINE turn first_turn(const launch &tile, uint32_t block_item)
{
    uint32_t item = min(block_item + group_of_thread(), item_count(tile) - 1);
    uint32_t number = item / channel_groups(tile) * shape_item_slices(&SHAPE);
    slice lines = slice_of(tile, number, SUMS);

    if (shape_item_slices(&SHAPE) > 1)
        lines.lines = min(shape_item_slices(&SHAPE), tile.slices - number);
    return {block_item, 0,
            number,     item % channel_groups(tile) * FUSED.group,
            lines,      FUSED.groups == 1 || item == block_item + group_of_thread()};
}

/* The groups of a block stay in step, so one with a short slice idles. */
template <bool SUMS> DEVICE_INLINE bool ends_item(const launch &tile, const turn &now)
{
    const uint32_t longest = SUMS ? tile.slicing.lines : shape_item_slices(&SHAPE);

    return (!SUMS && longest == 1) ||
           now.step + 1 == (FUSED.groups == 1 || PRODUCTS.lanes ? now.lines.lines : longest);
}

template <bool SUMS> DEVICE_INLINE turn next_turn(const launch &tile, turn now)
{
    if (ends_item<SUMS>(tile, now))
        return first_turn<SUMS>(tile, now.block_item + gridDim.x * FUSED.groups);
    now.step++;
    return now;
}

DEVICE_INLINE uint32_t line_of(const turn &now)
{
    return now.lines.line + min(now.step, now.lines.lines - 1);
}

/* Among those that a filter bank makes at once. */
DEVICE_INLINE uint32_t line_in_bank(const turn &now)
{
    return now.step % max(BANK.lines, 1U);
}

DEVICE_INLINE uint32_t channel_of(const launch &tile, const turn &now, uint32_t team)
{
    if (PRODUCTS.lanes)
        return channel_in_seat(tile, now.channel + team);
    return FUSED.group == 1 ? now.channel : min(now.channel + team, tile_channels(tile) - 1);
}

/* The first that the group filters. With products, its teams take them in another order. */
DEVICE_INLINE uint32_t bank_channel(const launch &tile, const turn &now)
{
    return FUSED.group > 1 ? now.channel : channel_of(tile, now, 0);
}

DEVICE_INLINE void call_line_of(const launch &tile, const turn &which, const source &from)
{
    const bool shares = SHAPE.interleaved > 1;
    const uint32_t left = which.lines.line + which.lines.lines - line_of(which);

    if (!BANK.taps)
        call_line(tile, line_of(which), from, decoder_of(tile, channel_of(tile, which, 0)),
                  shares ? which.channel / FUSED.group : 0, shares ? channel_groups(tile) : 1);
    else if (line_in_bank(which) == 0)
        call_pages(tile, line_of(which), min(left, BANK.lines), bank_channel(tile, which));
}

/* Returns the thread's place for making points: of what is in `held`, or in its `shared`. */
DEVICE_INLINE member take_samples(const launch &tile, const turn &now, const source &from,
                                  float2 *held)
{
    const bool mixes = shape_mixes_samples(&SHAPE);
    const bool reads = line_in_bank(now) == 0;
    const member reading = member_of_thread(true);
    member taking = member_of_thread(!mixes);

    await_copies();
    /* Other teams may still be reading this one's last transform. */
    if (PRODUCTS.lanes && (reads || FUSED.groups > 1))
        __syncthreads();
    else if (reads && (FUSED.staged_bytes || SHAPE.joined || mixes))
        sync_group();
    if (BANK.taps) {
        if (reads)
            filter_lines(tile, bank_channel(tile, now));
        taking.shared = bank_line(line_in_bank(now),
                                  channel_of(tile, now, taking.team) - bank_channel(tile, now));
    } else {
        read_line(tile, from, line_of(now), channel_of(tile, now, reading.team), reading, held);
        if (mixes)
            share_samples(reading, held);
    }
    if (reads)
        sync_group();
    return taking;
}

/* Copies between two places that are aligned alike, in whole vectors but for the ends. */
DEVICE_INLINE void write_out(char *to, const char *from, uint32_t rank)
{
    const int32_t bytes = (int32_t)(SHAPE.bins * shape_value_bytes(&SHAPE));
    const int32_t step = (int32_t)FUSED.team * VECTOR_BYTES;
    const int32_t start = (int32_t)rank * VECTOR_BYTES -
                          (int32_t)((uintptr_t)to % (uint32_t)min(step, CACHE_LINE_BYTES));
    const uint32_t head = min((uint32_t) - (uintptr_t)to % VECTOR_BYTES, (uint32_t)bytes);
    const uint32_t tail = (bytes - head) % VECTOR_BYTES;

#pragma unroll 4
    for (int32_t at = start < 0 ? start + step : start; at <= bytes - VECTOR_BYTES; at += step)
        __stcs((uint4 *)(to + at), *(const uint4 *)(from + at));
#pragma unroll 1
    for (uint32_t edge = rank; edge < head + tail; edge += FUSED.team) {
        uint32_t at = edge < head ? edge : bytes - tail + (edge - head);

        to[at] = from[at];
    }
}

/* For a small team or the host's memory, the line is put together first and leaves in vectors. */
DEVICE_INLINE void store_line(const launch &tile, const member &me, char *output, bool stores,
                              const float2 *held)
{
    if (tile.caches_output && FUSED.team >= SECTOR_THREADS) {
        if (stores)
            store_to_output(me.rank, held, output);
        return;
    }

    uint32_t skew = (uint32_t)(uintptr_t)output - (uint32_t)(me.shared - block_shared_memory());
    char *line = me.shared + skew % VECTOR_BYTES;

    sync_group();
    store_bins(me.rank, held, line, [](auto *address, auto value) { *address = value; });
    sync_group();
    if (stores)
        write_out(output, line, me.rank);
}

template <bool PATTERN, bool SUMS>
DEVICE_INLINE void take_spectrum(const launch &tile, const turn &now, const member &me,
                                 kept_tables &tables, tally &so_far, float2 *held)
{
    if (SHAPE.paired)
        unpair_line(tile, me, tables, held);

    const bool has_line = FUSED.groups == 1 || now.step < now.lines.lines;
    const row_place row = {SUMS ? now.number : line_of(now), channel_of(tile, now, me.team),
                           me.rank};

    if (has_line)
        add_line<PATTERN>(tile, row, line_of(now), now.step, so_far, held);
    if (!SUMS || ends_item<SUMS>(tile, now)) {
        bool stores = now.has_item && (SUMS || has_line) &&
                      (FUSED.group == 1 || row.channel == now.channel + me.team);

        end_slice<PATTERN>(tile, row, now.lines.lines, stores, so_far, held,
                           [&](char *output) { store_line(tile, me, output, stores, held); });
        clear_tally(tile, so_far);
    }
}

DEVICE_INLINE void take_products(const launch &tile, const turn &now, const member &me,
                                 product_sums &products, const float2 *held)
{
    leave_transform(me, held);
    __syncthreads();
    each_portion(products, [&](const portion &mine, portion_sums &sums) {
        add_portion(tile, mine, sums);
        if (ends_item<true>(tile, now)) {
            store_portion(tile, mine, sums, now.number, now.channel / BLOCK_TEAMS * BLOCK_TEAMS);
            clear_portion(mine, sums);
        }
    });
}

/* PATTERN: the sums for min-variance. SUMS: slices have several lines. */
template <bool PATTERN, bool SUMS> DEVICE_INLINE void run_fused(const launch &tile)
{
    const member first = member_of_thread(!shape_mixes_samples(&SHAPE)); /* in the first pass */
    const member me = member_of_thread(false);
    turn now = first_turn<SUMS>(tile, blockIdx.x * FUSED.groups);
    source from = source_of(tile, line_of(now));
    float2 held[MOST_HELD + 1];
    kept_tables tables;
    tally so_far;
    product_sums products;

    if (FUSED.staged_bytes || BANK.taps)
        call_line_of(tile, now, from);
    if (PRODUCTS.lanes)
        each_portion(products, clear_portion);
    else
        clear_tally(tile, so_far);
    if (FUSED.keeps_tables) {
        float2 zeros[MOST_HELD] = {};

        make_points(tile, first, tables, zeros);
        keep_twiddles<0>(tile, me, tables, zeros);
    }
    while (now.block_item < item_count(tile)) {
        const turn next = next_turn<SUMS>(tile, now);
        const member taking = take_samples(tile, now, from, held);

        from = source_of(tile, line_of(next));
        if (next.block_item < item_count(tile))
            call_line_of(tile, next, from);
        if (SHAPE.background == BACKGROUND_HIGHPASS)
            subtract_moving_mean(tile, me, held);
        make_points(tile, taking, tables, held);
        transform<0>(tile, first, me, tables, held);
        if (PRODUCTS.lanes)
            take_products(tile, now, me, products, held);
        else
            take_spectrum<PATTERN, SUMS>(tile, now, me, tables, so_far, held);
        now = next;
    }
}
