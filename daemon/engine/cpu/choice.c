/* Tells which builds of the loops this processor can run. */
#include "daemon/engine/cpu/choice.h"

const struct variant *variant_usable(size_t rank)
{
    const struct variant *usable[3];
    size_t count = 0;

#ifdef HAS_AVX512
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
        usable[count++] = &variant_avx512;
#endif
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        usable[count++] = &variant_avx2;
#endif
    usable[count++] = &variant_baseline;
    return rank < count ? usable[rank] : NULL;
}
