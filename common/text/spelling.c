/* Finds the valid word nearest to one that a user typed. */
#include "common/text/spelling.h"

#include "common/base/limits.h"

#include <ctype.h>
#include <string.h>

#define LETTERS_PER_SLIP 3
#define SHORTEST_STEM 3
#define SHORTEST_WITH_TWO_SLIPS 8

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b) ||
           (strchr("-_ ", a) && strchr("-_ ", b));
}

/* Insertions, deletions, changes and swaps of neighbours, over the first NAME_BYTES letters. */
static size_t edits(const char *a, const char *b)
{
    size_t a_length = strnlen(a, NAME_BYTES);
    size_t b_length = strnlen(b, NAME_BYTES);
    uint8_t cost[NAME_BYTES + 1][NAME_BYTES + 1];

    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            uint64_t best = i + j;

            if (i > 0 && j > 0) {
                best = min_u64(cost[i - 1][j], cost[i][j - 1]) + 1;
                best = min_u64(best, cost[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]));
            }
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                best = min_u64(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = (uint8_t)best;
        }
    }
    return cost[a_length][b_length];
}

/* "cal" for "calibrate" and "camera_1" for "camera" are nearer than their edits say. */
static bool holds(const char *whole, const char *stem)
{
    return strlen(stem) >= SHORTEST_STEM && strcasestr(whole, stem);
}

void spelling_offer(struct spelling *spelling, const char *word)
{
    size_t distance = edits(spelling->typed, word);

    if (!spelling->slips_only && (holds(word, spelling->typed) || holds(spelling->typed, word)))
        distance = min_u64(distance, 2);
    if (!spelling->nearest || distance < spelling->distance) {
        spelling->nearest = word;
        spelling->distance = distance;
    }
}

const char *spelling_close(const struct spelling *spelling)
{
    size_t length = strlen(spelling->typed);
    size_t allowed =
        1 + (spelling->slips_only ? length >= SHORTEST_WITH_TWO_SLIPS : length / LETTERS_PER_SLIP);

    return spelling->distance <= allowed ? spelling->nearest : NULL;
}
