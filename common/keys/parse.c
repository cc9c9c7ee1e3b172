/* Reads a value from text: numbers, sizes and spans here, and the rest by the files beside. */
#include "common/keys/list.h"
#include "common/keys/method.h"
#include "common/keys/number.h"
#include "common/keys/synonyms.h"
#include "common/keys/value.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#define UNIT_LETTERS "KMGT"
#define BITS_PER_UNIT 10

static int parse_count(const struct key *key, struct text text, uint32_t *count,
                       struct error *error)
{
    double number;
    int result = value_parse_number(text, true, key->low, key->high, &number, error);

    if (result == 0)
        *count = (uint32_t)number;
    return result;
}

/* The power of two that a unit such as "M", "MB" or "MiB" stands for, or -1. */
static int unit_bits(struct text unit)
{
    if (text_is_empty(unit) || text_is(unit, "B"))
        return 0;
    for (int i = 0; UNIT_LETTERS[i]; i++) {
        struct text tail = {unit.start + 1, unit.end};

        if (strncasecmp(unit.start, &UNIT_LETTERS[i], 1) == 0 &&
            (text_is_empty(tail) || text_is(tail, "B") || text_is(tail, "iB")))
            return BITS_PER_UNIT * (i + 1);
    }
    return -1;
}

static int parse_bytes(const struct key *key, struct text text, uint64_t *bytes,
                       struct error *error)
{
    struct text digits = {text.start, text.start + strspn(text.start, "0123456789.")};
    int bits = unit_bits(text_trim((struct text){digits.end, text.end}));
    double number;
    int result;

    if (bits < 0 || !text_to_number(digits, &number) || (bits == 0 && !text_is_digits(digits)))
        return error_set(error, -EINVAL, "'%.*s' is not a size; write it like 4096, 512M or 2GiB",
                         TEXT_QUOTED(text));
    number = floor(ldexp(number, bits));
    result = value_check_range(text, number, key->low, key->high, error);
    if (result == 0)
        *bytes = (uint64_t)number;
    return result;
}

static int parse_span(const struct key *key, struct text text, struct span *span,
                      struct error *error)
{
    bool slice = key->type == VALUE_SLICE;
    struct text high = text;
    struct text low = text_take(&high, ":");
    int result = 0;

    if (!text_find(text, ":") || (!slice && (text_is_empty(low) || text_is_empty(high))))
        return error_set(error, -EINVAL, "'%.*s' is not two numbers with a colon between: %s",
                         TEXT_QUOTED(text), key->placeholder);
    *span = (struct span){0, INFINITY};
    if (!text_is_empty(low))
        result = value_parse_number(low, slice, key->low, key->high, &span->low, error);
    if (result == 0 && !text_is_empty(high))
        result = value_parse_number(high, slice, key->low, key->high, &span->high, error);
    if (result == 0 && key->may_descend && span->low == span->high)
        return error_set(error, -EINVAL, "in '%.*s' the two numbers must differ",
                         TEXT_QUOTED(text));
    if (result == 0 && !key->may_descend && span->low >= span->high)
        return error_set(error, -EINVAL, "in '%.*s' the first number must be below the second",
                         TEXT_QUOTED(text));
    return result;
}

/* A word too long for `word` is cut, and then still too long to be any format or name. */
static const char *word_of(struct text text, char word[NAME_BYTES + 1])
{
    snprintf(word, NAME_BYTES + 1, "%.*s", (int)min_u64(text_length(text), NAME_BYTES), text.start);
    return word;
}

static int parse_name(struct text text, char name[NAME_BYTES], struct error *error)
{
    char word[NAME_BYTES + 1];
    int result = name_check(word_of(text, word), error);

    if (result == 0)
        memcpy(name, text.start, text_length(text));
    return result;
}

static int parse_by_type(const struct key *key, struct text text, const char *directory,
                         union value *value, struct error *error)
{
    char word[NAME_BYTES + 1];

    switch (key->type) {
    case VALUE_COUNT:
        return parse_count(key, text, &value->count, error);
    case VALUE_BYTES:
        return parse_bytes(key, text, &value->bytes, error);
    case VALUE_REAL:
        return value_parse_number(text, false, key->low, key->high, &value->real, error);
    case VALUE_CHOICE:
        return value_parse_choice(key, text, &value->choice, error);
    case VALUE_FORMAT:
        return format_parse_bits(word_of(text, word), &value->format.format, &value->format.bits,
                                 error);
    case VALUE_NAME:
        return parse_name(text, value->name, error);
    case VALUE_NAMES:
    case VALUE_USERS:
        return value_parse_names(key, text, &value->names, error);
    case VALUE_INDICES:
        return value_parse_indices(key, text, &value->indices, error);
    case VALUE_REALS:
        return value_parse_reals(text, key->low, key->high, key->most_items, &value->reals, error);
    case VALUE_RANGE:
    case VALUE_SLICE:
        return parse_span(key, text, &value->span, error);
    default:
        return value_parse_method(key, text, directory, &value->method, error);
    }
}

int value_parse(const struct key *key, const char *text, const char *directory, union value *value,
                struct error *error)
{
    struct text trimmed = text_trim(text_of(text));
    int result;

    if (text_is_empty(trimmed) && key->preset)
        return error_set(error, -EINVAL, "the value is missing; the default is '%s'", key->preset);
    if (text_is_empty(trimmed))
        return error_set(error, -EINVAL, "the value is missing");
    if (key->blank && text_is(trimmed, key->blank))
        return 0;
    result = parse_by_type(key, trimmed, directory, value, error);
    if (result < 0 && synonym_advice(key, trimmed))
        error_format(error, "%s; %s", error->text, synonym_advice(key, trimmed));
    else if (result < 0 && key_has_word(key))
        error_format(error, "%s (or write '%s')", error->text, key->blank);
    return result;
}
