/* Finds the NumPy type that holds the items of an HDF5 type. */
#include "client/tools/read/hdf5_type.h"

#include <strings.h>

#define FLOAT16_FRACTION_BITS 10

static hid_t real_type(hid_t stored, struct npy_header *header)
{
    H5T_class_t class = H5Tget_class(stored);
    size_t fraction_bits = 0;

    header->item_bytes = (uint32_t)H5Tget_size(stored);
    if (class == H5T_ENUM && header->item_bytes == 1) { /* h5py's bool */
        header->kind = 'b';
        return H5Tcopy(stored);
    }
    if (class != H5T_INTEGER && class != H5T_FLOAT)
        return -1;
    header->kind = (char)(class == H5T_FLOAT                    ? 'f'
                          : H5Tget_sign(stored) == H5T_SGN_NONE ? 'u'
                                                                : 'i');
    if (class == H5T_FLOAT)
        H5Tget_fields(stored, NULL, NULL, NULL, NULL, &fraction_bits);
    if (header->item_bytes == 2 && fraction_bits == FLOAT16_FRACTION_BITS &&
        H5Tget_order(stored) == H5T_ORDER_LE)
        return H5Tcopy(stored);
    hid_t type = H5Tget_native_type(stored, H5T_DIR_ASCEND);

    header->item_bytes = type < 0 ? 0 : (uint32_t)H5Tget_size(type);
    return type;
}

/* HDF5 has no complex type, so programs use two members of these names. */
static hid_t complex_type(hid_t stored, struct npy_header *header, bool *is_pair)
{
    static const char *const names[][2] = {{"r", "i"}, {"re", "im"}, {"real", "imag"}, {"i", "q"}};
    char *own[2] = {H5Tget_member_name(stored, 0), H5Tget_member_name(stored, 1)};
    hid_t member = H5Tget_member_type(stored, 0);
    hid_t part = real_type(member, header);
    hid_t type = -1;

    if (header->kind == 'f' && header->item_bytes < sizeof(float)) {
        H5Tclose(part);
        part = H5Tcopy(H5T_NATIVE_FLOAT);
        header->item_bytes = sizeof(float);
    }
    for (size_t i = 0; i < 2 * COUNT_OF(names) && part >= 0 && own[0] && own[1] && type < 0; i++) {
        const char *real = own[i % 2];
        const char *imag = own[1 - i % 2];

        if (strcasecmp(real, names[i / 2][0]) != 0 || strcasecmp(imag, names[i / 2][1]) != 0)
            continue;
        type = H5Tcreate(H5T_COMPOUND, 2 * (size_t)header->item_bytes);
        H5Tinsert(type, real, 0, part);
        H5Tinsert(type, imag, header->item_bytes, part);
    }
    *is_pair = header->kind != 'f';
    if (!*is_pair) {
        header->kind = 'c';
        header->item_bytes *= 2;
    }
    H5Tclose(part);
    H5Tclose(member);
    H5free_memory(own[0]);
    H5free_memory(own[1]);
    return type;
}

hid_t hdf5_item_type(hid_t stored, struct npy_header *header, bool *is_pair)
{
    *is_pair = false;
    if (H5Tget_class(stored) == H5T_COMPOUND && H5Tget_nmembers(stored) == 2)
        return complex_type(stored, header, is_pair);
    return real_type(stored, header);
}
