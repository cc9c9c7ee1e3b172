/* Finds the valid word nearest to one that a user typed. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Start with {.typed = word}, then offer each valid word. */
struct spelling {
    const char *typed;
    bool slips_only;     /* for words whose parts mean other things, as in "window_size" */
    const char *nearest; /* NULL until a word is offered */
    size_t distance;     /* edits, not counting letter case or '-' for '_' */
};

void spelling_offer(struct spelling *spelling, const char *word);

/* The nearest word if it is close enough to be a slip of the hand, else NULL. */
const char *spelling_close(const struct spelling *spelling);
