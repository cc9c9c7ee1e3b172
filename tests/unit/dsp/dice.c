/* Draws numbers, and the tables and windows that several steps take, from a seed. */
#include "tests/unit/dsp/dice.h"

#include <check.h>
#include <stdlib.h>

uint64_t roll(struct dice *dice)
{
    uint64_t value = dice->state += UINT64_C(0x9e3779b97f4a7c15);

    value = (value ^ value >> 32) * UINT64_C(0xd6e8feb86659fd93);
    value = (value ^ value >> 32) * UINT64_C(0xd6e8feb86659fd93);
    return value ^ value >> 32;
}

uint32_t roll_between(struct dice *dice, uint64_t low, uint64_t high)
{
    return (uint32_t)(low + roll(dice) % (high - low + 1));
}

bool one_in(struct dice *dice, uint32_t count)
{
    return roll(dice) % count == 0;
}

double roll_real(struct dice *dice, double low, double high)
{
    return low + (high - low) * (double)(roll(dice) >> 11) / (double)(UINT64_C(1) << 53);
}

void draw_table(struct dice *dice, struct draft *draft, const char *key, const char *form,
                struct table table, const double shape[3])
{
    table.values = calloc(table_doubles(&table), sizeof(double));
    ck_assert_ptr_nonnull(table.values);
    for (size_t j = 0; j < table_doubles(&table); j++)
        table.values[j] = shape[0] + (double)j * shape[1] + roll_real(dice, 0, shape[2]);
    draft_set_table(draft, key, form, &table);
    free(table.values);
}

void draw_window(struct dice *dice, struct draft *draft, const char *key, uint32_t length)
{
    static const char *const windows[] = {"rect",    "hann",     "hamming",   "blackman",
                                          "flattop", "kaiser:7", "tukey:0.3", "gaussian:9"};

    if (one_in(dice, 8))
        draw_table(dice, draft, key, "table", (struct table){.count = length},
                   (double[]){-0.2, 0, 1.2});
    else
        draft_set(draft, "%s=%s", key, PICK(dice, windows));
}
