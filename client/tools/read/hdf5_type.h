/* Finds the NumPy type that holds the items of an HDF5 type. */
#pragma once

#include "common/format/npy.h"

#include <hdf5.h>

/*
 * Sets the item type, and returns the type to read them as; or a negative id where they are not
 * numbers. Pairs of integers, which are I and Q, are `*is_pair`.
 */
hid_t hdf5_item_type(hid_t stored, struct npy_header *header, bool *is_pair);
