/* What other programs call sigpipe's keys and choices. */
#pragma once

#include "common/keys/key.h"

/* The choice that `name` stands for beyond doubt, or NULL. */
const struct choice *synonym_choice(const struct key *key, struct text name);

/* For a value that is close in meaning to a setting, but not the same: what to write. Or NULL. */
const char *synonym_advice(const struct key *key, struct text value);

/* Such a name is never accepted, since its value may not carry over. */
struct foreign_key {
    const char *names;
    const char *key;
    const char *meaning; /* of `key`, as a clause that follows its name and a comma */
};

/* NULL where `name` is not known. */
const struct foreign_key *synonym_key(const char *name);
