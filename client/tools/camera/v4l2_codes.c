/* Finds where a driver has put 10- to 14-bit codes in their 16 bits. */
#include "client/tools/camera/v4l2_codes.h"

#include "client/cli/messages.h"

#define WORD_BITS 16
#define LINES_READ 16
#define FRAMES_TO_REMARK 30 /* since a dark frame with noise under its codes looks the same */

static void read_lines(struct code_place *place, const char *frame)
{
    const struct v4l2_pix_format *pixels = &place->device->pixels;
    uint32_t depth = place->device->depth;

    for (size_t line = 0; line < pixels->height; line += divide_up(pixels->height, LINES_READ)) {
        const char *words = frame + line * (place->input->geometry.line_bits / 8);

        for (size_t i = 0; i < pixels->width; i++) {
            uint16_t word;

            memcpy(&word, words + i * sizeof word, sizeof word);
            place->set |= word;
            place->clear |= (uint16_t)~word;
            place->unlike_top |= word ^ word >> depth;
        }
    }
    place->shift = code_fit_filled_bits(place->set, place->unlike_top, WORD_BITS - depth);
}

static void follow_settings(struct code_place *place)
{
    struct code_fit newest = feeder_newest_codes(place->input);

    if (newest.shift == place->wanted.shift && newest.bits == place->wanted.bits &&
        newest.high_bits == place->wanted.high_bits)
        return;
    place->wanted = newest;
    place->is_settled = false;
    place->low_frames = 0;
}

static void describe(const struct code_place *place, struct error *error)
{
    const struct code_fit *wanted = &place->wanted;
    uint32_t depth = place->device->depth, shift = place->shift;

    error_format(error,
                 "its codes are bits %u to %u of each sample, and input %s reads bits %u to %u; "
                 "set shift = %u and bits = %u",
                 shift, shift + depth - 1, place->input->name, wanted->shift,
                 wanted->shift + wanted->bits - 1, shift, depth);
}

void code_place_settle(struct code_place *place)
{
    struct error remark;

    follow_settings(place);
    if (!place->is_settled && place->low_frames) {
        describe(place, &remark);
        print_message("the device's lowest bits seem to be dropped: %s", remark.text);
    }
    place->is_settled = true;
}

int code_place_check(struct code_place *place, const void *frame, struct error *error)
{
    const struct code_fit *wanted = &place->wanted;

    follow_settings(place);
    if (place->is_settled || wanted->geometry.format.type != SAMPLE_U16 ||
        place->device->depth == WORD_BITS || wanted->high_bits == HIGH_BITS_FLAGS)
        return 0;
    read_lines(place, frame);
    uint32_t read_top = wanted->shift + wanted->bits;
    uint32_t shift = place->shift;
    uint32_t top = shift + place->device->depth;

    /* A frame that is all black or all white shows nothing. */
    if (!((place->set & place->clear) >> shift & 1))
        return 0;
    bool is_found = !(place->set >> top);

    /* Elsewhere, low bits that are zero are more likely a test pattern's. */
    if (is_found && top > read_top && place->device->is_tegra) {
        describe(place, error);
        place->is_settled = true;
        return -EINVAL;
    }
    if (!is_found || top >= read_top || wanted->shift <= shift)
        place->is_settled = true;
    else if (++place->low_frames == FRAMES_TO_REMARK)
        code_place_settle(place);
    return 0;
}
