/* Cuts bytes into frames, also where a frame begins inside a byte. */
#include "client/files/read/cutter.h"

#include "client/cli/stop.h"

#include <errno.h>
#include <inttypes.h>

bool cutter_size_shows_padding(uint64_t line_bits, uint32_t frame_lines, uint64_t bytes)
{
    uint64_t frame_bits = line_bits * frame_lines;

    return bytes != SIZE_UNKNOWN && frame_bits % 8 && bytes % divide_up(frame_bits, 8) == 0 &&
           bytes * 8 % line_bits >= 8;
}

void cutter_measure(struct cutter *cutter, uint64_t bytes)
{
    uint64_t frame_bytes = divide_up(cutter->line_bits * cutter->frame_lines, 8);
    uint64_t whole_frames = cutter->padded_frames ? bytes / frame_bytes : 0;
    uint64_t other_bits = 8 * (bytes - whole_frames * frame_bytes);

    cutter->total_lines = SIZE_UNKNOWN;
    if (bytes == SIZE_UNKNOWN)
        return;
    cutter->total_lines = whole_frames * cutter->frame_lines + other_bits / cutter->line_bits;
    cutter->left_out_bits = other_bits % cutter->line_bits;
}

/* Moves `read` bytes up to make room for the carry, in a frame that takes `frame_bytes`. */
static void put_carry_first(const struct cutter *cutter, unsigned char *data, size_t read,
                            size_t frame_bytes)
{
    unsigned carry = cutter->carry;

    for (size_t i = 0; i < frame_bytes; i++) {
        unsigned byte = i < read ? data[i] : 0;

        data[i] = (unsigned char)(byte << cutter->carry_bits | carry);
        carry = byte >> (8 - cutter->carry_bits);
    }
}

int64_t cutter_read(struct cutter *cutter, struct reader *reader, void *data, struct error *error)
{
    uint64_t wanted = min_u64(cutter->frame_lines, cutter->total_lines - cutter->lines_read);

    if (cutter->ended || !wanted)
        return 0;
    int64_t got = reader->read(
        reader, data, divide_up(wanted * cutter->line_bits - cutter->carry_bits, 8), error);

    if (got < 0)
        return got;
    uint64_t bits = cutter->carry_bits + 8 * (uint64_t)got;
    uint64_t lines = bits / cutter->line_bits;
    uint64_t spare_bits = bits % cutter->line_bits;
    unsigned last = got ? ((unsigned char *)data)[got - 1] : 0;

    cutter->lines_read += lines;
    if (lines < wanted && cutter->total_lines != SIZE_UNKNOWN && !stop_requested())
        return error_set(error, -EBADMSG,
                         "the file is truncated: it ends after %" PRIu64 " of %" PRIu64 " lines",
                         cutter->lines_read, cutter->total_lines);
    if (cutter->carry_bits)
        put_carry_first(cutter, data, (size_t)got, divide_up(lines * cutter->line_bits, 8));
    if (lines < wanted) {
        cutter->ended = true;
        cutter->left_out_bits = spare_bits;
    } else if (!cutter->padded_frames) {
        cutter->carry_bits = (unsigned)spare_bits;
        cutter->carry = last >> (8 - spare_bits);
    }
    return (int64_t)lines;
}

void cutter_rewind(struct cutter *cutter)
{
    cutter->lines_read = 0;
    cutter->carry_bits = 0;
}
