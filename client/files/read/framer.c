/* Cuts bytes into frames, also where a frame begins inside a byte. */
#include "client/files/read/framer.h"

#include "client/cli/stop.h"
#include "client/files/synthetic/pack.h"

#include <errno.h>
#include <inttypes.h>

bool framer_size_shows_padding(uint64_t line_bits, uint32_t frame_lines, uint64_t bytes)
{
    uint64_t frame_bits = line_bits * frame_lines;

    return bytes != SIZE_UNKNOWN && frame_bits % 8 && bytes % divide_up(frame_bits, 8) == 0 &&
           bytes * 8 % line_bits >= 8;
}

void framer_measure(struct framer *framer, uint64_t bytes)
{
    uint64_t frame_bytes = divide_up(framer->line_bits * framer->frame_lines, 8);
    uint64_t whole_frames = framer->padded_frames ? bytes / frame_bytes : 0;
    uint64_t other_bits = 8 * (bytes - whole_frames * frame_bytes);

    framer->total_lines = SIZE_UNKNOWN;
    if (bytes == SIZE_UNKNOWN)
        return;
    framer->total_lines = whole_frames * framer->frame_lines + other_bits / framer->line_bits;
    framer->left_out_bits = other_bits % framer->line_bits;
}

int64_t framer_read(struct framer *framer, struct reader *reader, void *data, struct error *error)
{
    uint64_t wanted = min_u64(framer->frame_lines, framer->total_lines - framer->lines_read);

    if (framer->ended || !wanted)
        return 0;
    int64_t got = reader->read(
        reader, data, divide_up(wanted * framer->line_bits - framer->carry_bits, 8), error);

    if (got < 0)
        return got;
    uint64_t bits = framer->carry_bits + 8 * (uint64_t)got;
    uint64_t lines = bits / framer->line_bits;
    uint64_t spare_bits = bits % framer->line_bits;
    unsigned last = got ? ((unsigned char *)data)[got - 1] : 0;

    framer->lines_read += lines;
    if (lines < wanted && framer->total_lines != SIZE_UNKNOWN && !stop_requested())
        return error_set(error, -EBADMSG,
                         "the file is truncated: it ends after %" PRIu64 " of %" PRIu64 " lines",
                         framer->lines_read, framer->total_lines);
    if (framer->carry_bits)
        pack_shift_bits(data, divide_up(lines * framer->line_bits, 8), data, (size_t)got,
                        framer->carry, framer->carry_bits);
    if (lines < wanted) {
        framer->ended = true;
        framer->left_out_bits = spare_bits;
    } else if (!framer->padded_frames) {
        framer->carry_bits = (unsigned)spare_bits;
        framer->carry = last >> (8 - spare_bits);
    }
    return (int64_t)lines;
}
