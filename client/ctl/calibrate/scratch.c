/* Working memory for one calibration, freed all at once. */
#include "client/ctl/calibrate/scratch.h"

#include "client/cli/say.h"
#include "common/base/error.h"
#include "common/reference/fft.h"

#include <stdlib.h>

struct scrap {
    struct scrap *older;
    max_align_t data[];
};

static struct scrap *scraps;
static struct reference_fft *fft;
static size_t fft_size;

static void *or_exit(void *memory)
{
    if (memory)
        return memory;
    say("out of memory");
    exit(EXIT_FAILED);
}

void *scratch(size_t count, size_t size)
{
    struct scrap *scrap = or_exit(calloc(1, sizeof *scrap + count * size));

    scrap->older = scraps;
    scraps = scrap;
    return scrap->data;
}

void scratch_fft(double complex *values, size_t size)
{
    if (size != fft_size) {
        reference_fft_close(fft);
        fft = or_exit(reference_fft_open(size));
        fft_size = size;
    }
    reference_fft_run(fft, values);
}

void scratch_free_all(void)
{
    reference_fft_close(fft);
    fft = NULL;
    fft_size = 0;
    while (scraps) {
        struct scrap *older = scraps->older;

        free(scraps);
        scraps = older;
    }
}
