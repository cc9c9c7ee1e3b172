/* Cuts bytes into frames, also where a frame begins inside a byte. */
#include "client/files/read/framer.h"

#include "client/cli/stop.h"
#include "client/files/synthetic/pack.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

bool framer_size_shows_padding(uint64_t line_bits, uint32_t frame_lines, uint64_t bytes)
{
    uint64_t frame_bits = line_bits * frame_lines;

    return bytes != SIZE_UNKNOWN && frame_bits % 8 && bytes % divide_up(frame_bits, 8) == 0 &&
           bytes * 8 % line_bits >= 8;
}

static uint64_t lines_in(const struct framer *framer, uint64_t bits)
{
    return bits / framer->line_bits +
           (framer->least_last_bits && bits % framer->line_bits >= framer->least_last_bits);
}

void framer_measure(struct framer *framer, uint64_t bytes)
{
    uint64_t stride = framer->frame_stride;

    if (bytes == SIZE_UNKNOWN)
        framer->total_lines = SIZE_UNKNOWN;
    else if (stride)
        framer->total_lines = bytes / stride * framer->frame_lines +
                              min_u64(lines_in(framer, bytes % stride * 8), framer->frame_lines);
    else
        framer->total_lines = lines_in(framer, 8 * bytes);
}

/* Passes over what lies between this frame and the next, and over all after the last. */
static int pass_frame(struct framer *framer, struct reader *reader, uint64_t lines, uint64_t bytes,
                      struct error *error)
{
    int64_t got = 0;

    if (framer->frame_stride && lines == framer->frame_lines) {
        got = reader_discard(reader, framer->frame_stride - bytes, error);
        framer->carry_bits = 0;
        framer->left_out_bits = 0;
    }
    if (got >= 0 && !framer->ended && framer->lines_read == framer->total_lines) {
        got = reader_discard(reader, UINT64_MAX, error);
        framer->left_out_bits += 8 * got;
        framer->ended = true;
    }
    return got < 0 ? (int)got : 0;
}

int64_t framer_read(struct framer *framer, struct reader *reader, void *data, struct error *error)
{
    uint64_t wanted = min_u64(framer->frame_lines, framer->total_lines - framer->lines_read);

    if (framer->ended || !wanted)
        return 0;
    uint64_t size = divide_up(wanted * framer->line_bits - framer->carry_bits, 8);
    int64_t got = reader->read(reader, data, size, error);

    if (got < 0)
        return got;
    uint64_t bits = framer->carry_bits + 8 * (uint64_t)got;
    uint64_t lines = min_u64(lines_in(framer, bits), wanted);
    uint64_t frame_bytes = divide_up(lines * framer->line_bits, 8);
    unsigned last = got ? ((unsigned char *)data)[got - 1] : 0;

    framer->lines_read += lines;
    if (lines < wanted && framer->total_lines != SIZE_UNKNOWN && !stop_requested())
        return error_set(error, -EBADMSG,
                         "the file is truncated: it ends after %" PRIu64 " of %" PRIu64 " lines",
                         framer->lines_read, framer->total_lines);
    if ((uint64_t)got < frame_bytes)
        memset((char *)data + got, 0, frame_bytes - (uint64_t)got);
    if (framer->carry_bits)
        pack_shift_bits(data, frame_bytes, data, (size_t)got, framer->carry, framer->carry_bits);
    framer->ended = (uint64_t)got < size;
    framer->left_out_bits = (int64_t)(bits - lines * framer->line_bits);
    if (!framer->ended) {
        framer->carry_bits = (unsigned)framer->left_out_bits;
        framer->carry = last >> (8 - framer->carry_bits);
    }
    int result = pass_frame(framer, reader, lines, size, error);

    return result < 0 ? result : (int64_t)lines;
}
