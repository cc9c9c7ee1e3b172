/* HDF5 datasets whose numbers the library never sees: they are written straight into the file. */
#pragma once

#include "common/format/npy.h"

#include <hdf5.h>

/* `parts` names the real and the imaginary part, where the array is complex. */
hid_t dataset_create(hid_t file, const char *name, const struct npy_header *array,
                     const char *const parts[2]);

/* Gives one that is not empty its room, and returns where in the file that is. */
uint64_t dataset_allocate(hid_t dataset);

void dataset_add_attribute(hid_t dataset, const char *name, hid_t type, const void *value);
