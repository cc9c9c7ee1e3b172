/* Working memory for one calibration, freed all at once. */
#pragma once

#include <complex.h>
#include <stddef.h>

/* Zeroed. Where there is no memory the program exits, which is before anything is saved or set. */
void *arena_alloc(size_t count, size_t size);

void *arena_copy(const void *from, size_t count, size_t size);

/* The forward transform, in place. Its plan is kept for the next of that size. */
void arena_fft(double complex *values, size_t size);

/* What is allocated after a mark can be freed early. */
struct arena_block *arena_mark(void);
void arena_free_since(const struct arena_block *mark);

void arena_free_all(void);
