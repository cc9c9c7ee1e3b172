/* Makes contiguous HDF5 datasets. */
#include "client/tools/write/dataset.h"

static hid_t make_item_type(const struct npy_header *array, const char *const parts[2])
{
    size_t bytes = array->kind == 'c' ? array->item_bytes / 2 : array->item_bytes;
    hid_t type;

    if (array->kind == 'f' || array->kind == 'c') {
        type = H5Tcopy(bytes == sizeof(float) ? H5T_IEEE_F32LE : H5T_IEEE_F64LE);
    } else {
        type = H5Tcopy(array->kind == 'i' ? H5T_STD_I32LE : H5T_STD_U32LE);
        H5Tset_size(type, bytes);
    }
    H5Tset_order(type, array->big_endian ? H5T_ORDER_BE : H5T_ORDER_LE);
    if (array->kind != 'c')
        return type;
    hid_t pair = H5Tcreate(H5T_COMPOUND, 2 * bytes);

    H5Tinsert(pair, parts[0], 0, type);
    H5Tinsert(pair, parts[1], bytes, type);
    H5Tclose(type);
    return pair;
}

hid_t dataset_create(hid_t file, const char *name, const struct npy_header *array,
                     const char *const parts[2])
{
    hsize_t shape[NPY_MAX_DIMENSIONS];

    for (uint32_t i = 0; i < array->dimensions; i++)
        shape[i] = array->shape[i];
    hid_t type = make_item_type(array, parts);
    hid_t space = H5Screate_simple((int)array->dimensions, shape, NULL);
    hid_t creation = H5Pcreate(H5P_DATASET_CREATE);

    H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER);
    H5Pset_obj_track_times(creation, false);
    hid_t dataset = H5Dcreate2(file, name, type, space, H5P_DEFAULT, creation, H5P_DEFAULT);

    H5Pclose(creation);
    H5Sclose(space);
    H5Tclose(type);
    return dataset;
}

/* A dataset gets its room when its first item is written. */
uint64_t dataset_allocate(hid_t dataset)
{
    static const hsize_t origin[NPY_MAX_DIMENSIONS];
    static const double zero[2];
    hid_t type = H5Dget_type(dataset);
    hid_t space = H5Dget_space(dataset);
    hid_t one = H5Screate(H5S_SCALAR);

    H5Sselect_elements(space, H5S_SELECT_SET, 1, origin);
    H5Dwrite(dataset, type, one, space, H5P_DEFAULT, zero);
    H5Sclose(one);
    H5Sclose(space);
    H5Tclose(type);
    return H5Dget_offset(dataset);
}

void dataset_add_attribute(hid_t dataset, const char *name, hid_t type, const void *value)
{
    hid_t space = H5Screate(H5S_SCALAR);
    hid_t attribute = H5Acreate2(dataset, name, type, space, H5P_DEFAULT, H5P_DEFAULT);

    H5Awrite(attribute, type, value);
    H5Aclose(attribute);
    H5Sclose(space);
}
