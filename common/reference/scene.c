/* Each echo is a tone in one of the kept bins, with a Doppler shift and an angle of its own. */
#include "common/reference/scene.h"

#include "common/base/scramble.h"
#include "common/recipe/work.h"
#include "common/reference/codes.h"
#include "common/reference/fft.h"

#include <math.h>

#define ECHOES USUAL_DETECTIONS
#define SCENE_SHARE 0.5   /* of all codes */
#define NOISE_SHARE 0.125 /* of those */
#define OFF_CENTRE 0.2    /* of a bin */
#define FADING 0.7        /* from one echo to the next */
#define LOUDEST_ECHO 2    /* times the noise's amplitude, so that all of them fit */
#define PROMINENCE 60     /* the same, once it is transformed: some 35 dB */

/* Rates are in turns for each step. */
struct echo {
    double amplitude; /* over the noise's */
    double line_rate;
    double channel_rate;
    double complex step; /* from one sample to the next */
};

struct code_span scene_span(const struct recipe *recipe, double share)
{
    struct code_span span = {recipe_decoder(recipe, 0)->offset, share};
    double low;
    double high;

    if (format_is_float(recipe->contract.input.format))
        return span;
    reference_code_range(recipe, &low, &high);
    span.amplitude = fmax(share * (high - low), 1) / 2;
    span.centre = fmin(fmax(span.centre, low + span.amplitude), high - span.amplitude);
    return span;
}

uint32_t scene_bin(const struct recipe *recipe, uint32_t echo)
{
    return (uint32_t)((uint64_t)recipe->frame_stage.bins * (2 * echo + 1) / (2 * ECHOES + 1));
}

static double complex phasor(double turns)
{
    return __builtin_complex(cos(2 * M_PI * turns), sin(2 * M_PI * turns));
}

static struct echo make_echo(const struct recipe *recipe, uint32_t index)
{
    const struct contract *contract = &recipe->contract;
    double points = (double)contract->length / recipe->contract.taps *
                    (contract->transformed_lines ? contract->kept.lines : 1);
    double bin = recipe->bins.first + scene_bin(recipe, index) + OFF_CENTRE;
    double rate = bin / recipe->transform.size;

    return (struct echo){
        .amplitude = fmin(PROMINENCE / sqrt(points), LOUDEST_ECHO) * pow(FADING, index),
        .line_rate =
            contract->continuous ? rate * contract->kept.samples : scramble_noise(index, 1) / 2,
        .channel_rate = scramble_noise(index, 2) / 2,
        .step = phasor(rate),
    };
}

/* One channel of one line. */
static void draw_samples(const struct recipe *recipe, const struct echo *echoes, void *frame,
                         struct code_place place)
{
    const struct geometry *input = &recipe->contract.input;
    struct code_span span = scene_span(recipe, SCENE_SHARE);
    uint64_t first = (place.line * input->channels + place.channel) * input->samples;
    double complex tones[ECHOES];

    for (size_t i = 0; i < ECHOES; i++)
        tones[i] = echoes[i].amplitude * phasor(echoes[i].line_rate * (double)place.line +
                                                echoes[i].channel_rate * place.channel);
    for (place.sample = 0; place.sample < input->samples; place.sample++) {
        double complex sum = 0;

        for (size_t i = 0; i < ECHOES; i++) {
            sum += tones[i];
            tones[i] = reference_times(tones[i], echoes[i].step);
        }
        for (place.component = 0; place.component <= input->format.is_complex; place.component++) {
            double value = (place.component == recipe->decode.swap_iq ? creal(sum) : cimag(sum)) +
                           scramble_noise(first + place.sample, place.component);

            reference_put_code(
                input, frame, place,
                reference_code_near(recipe, span.centre + span.amplitude * NOISE_SHARE * value, 0));
        }
    }
}

void scene_draw(const struct recipe *recipe, void *frame, uint32_t lines)
{
    struct echo echoes[ECHOES];

    for (uint32_t i = 0; i < ECHOES; i++)
        echoes[i] = make_echo(recipe, i);
    for (uint32_t line = 0; line < lines; line++)
        for (uint32_t channel = 0; channel < recipe->contract.input.channels; channel++)
            draw_samples(recipe, echoes, frame,
                         (struct code_place){.line = line, .channel = channel});
}
