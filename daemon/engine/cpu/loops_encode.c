/* Puts a line's values in their place, as floats or as codes. */
#include "daemon/engine/cpu/loops.h"

#ifdef __AVX2__
/*
 * step_encode() for four vectors, in half the instructions that a compiler finds. Packing clamps at
 * 0, and a NaN is negative by then. It works within quads, which leaves the codes to be sorted.
 */
SHARED_INLINE void encode_vectors(size_t bytes, const struct encode_step *step, const float *values,
                                  char *to)
{
    const int32_t quads = LANES / QUAD;
    const indices lane = LANE_NUMBERS;
    x86_integers codes[QUAD];

    UNROLLED
    for (size_t i = 0; i < QUAD; i++)
        codes[i] = X86(cvtps_epi32)(X86(min_ps)(
            floats_of(step->top), (floats_load(values + i * LANES) - step->low) * step->factor));
    if (bytes == 1) {
        floats packed = (floats)X86(packus_epi16)(X86(packs_epi32)(codes[0], codes[1]),
                                                  X86(packs_epi32)(codes[2], codes[3]));

        return floats_store(to, floats_pick(packed, packed, lane % quads * QUAD + lane / quads));
    }
    UNROLLED
    for (size_t i = 0; i < 2; i++) {
        floats packed = (floats)X86(packus_epi32)(codes[2 * i], codes[2 * i + 1]);

        floats_store(
            to + i * sizeof(floats),
            floats_pick(packed, packed, lane / 2 % quads * QUAD + lane / 2 / quads * 2 + lane % 2));
    }
}
#endif

SHARED_INLINE void encode_as(enum sample_type type, const struct backend_plan *plan,
                             const float *restrict values, char *restrict to)
{
    struct encode_step step = plan->recipe->encode;
    size_t count = plan->bin_count;
    size_t i = 0;

#ifdef __AVX2__
    size_t bytes = sample_type_bits(type) / 8;

    for (; i + QUAD * (size_t)LANES <= count; i += QUAD * (size_t)LANES)
        encode_vectors(bytes, &step, values + i, to + i * bytes);
#endif
    for (; i < count; i++)
        encode_store(type, &step, to, i, values[i]);
}

void encode_values(const struct backend_plan *plan, const float *values, void *to)
{
    if (!is_encoded(plan))
        memcpy(to, values, plan->channel_bytes);
    else if (plan->recipe->contract.output.format.type == SAMPLE_U8)
        encode_as(SAMPLE_U8, plan, values, to);
    else
        encode_as(SAMPLE_U16, plan, values, to);
}
