/* Reads what ImageJ, OME and tifffile note of a stack in the first page's description. */
#pragma once

#include <stdint.h>
#include <tiffio.h>

struct stack_notes {
    uint64_t pages;    /* also those that the file does not list; 0: unknown */
    uint64_t channels; /* 1 where the pages are plain frames */
    uint64_t run;      /* pages in a row that are of one channel */
};

struct stack_notes tiff_stack_notes(TIFF *tiff, uint64_t page_items);
