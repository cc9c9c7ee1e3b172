/*
 * libarchive checks a zip member with zlib's crc32(), which takes longer than all other reading,
 * and does not tell the sum that it expects. The dynamic linker finds this crc32() first, which
 * uses the processor's instructions. Where it does not, zlib's gives the same sum.
 */
#include <libdeflate.h>

unsigned long crc32(unsigned long sum, const unsigned char *data, unsigned bytes);

unsigned long crc32(unsigned long sum, const unsigned char *data, unsigned bytes)
{
    return libdeflate_crc32((uint32_t)sum, data, bytes);
}
