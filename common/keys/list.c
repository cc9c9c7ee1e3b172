/* Reads lists of numbers, indices and names, set apart by commas or spaces. */
#include "common/keys/list.h"

#include "common/keys/number.h"

#include <ctype.h>
#include <errno.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

/* Takes one item, and the spaces and at most one comma after it. */
static struct text take_item(struct text *rest)
{
    const char *end = text_find(*rest, ", \t");
    struct text item = {rest->start, end ? end : rest->end};

    rest->start = item.end;
    *rest = text_trim(*rest);
    text_skip(rest, ",");
    *rest = text_trim(*rest);
    return item;
}

static int too_many(size_t most, struct error *error)
{
    return error_set(error, -EINVAL, "the list is too long: the limit is %zu entries", most);
}

static int count_items(struct text text, size_t most, size_t *count, struct error *error)
{
    struct text rest = text;

    *count = 0;
    do {
        if (text_is_empty(take_item(&rest)))
            return error_set(error, -EINVAL, "entry %zu of the list '%.*s' is empty", *count + 1,
                             TEXT_QUOTED(text));
        if (++*count > most)
            return too_many(most, error);
    } while (!text_is_empty(rest));
    return 0;
}

int value_parse_reals(struct text text, double low, double high, size_t most, struct table *reals,
                      struct error *error)
{
    int result = count_items(text, most, &reals->count, error);

    if (result < 0)
        return result;
    reals->values = calloc(reals->count, sizeof *reals->values);
    if (!reals->values)
        return error_set(error, -ENOMEM, "out of memory");
    for (size_t i = 0; result == 0 && i < reals->count; i++)
        result = value_parse_number(take_item(&text), false, low, high, &reals->values[i], error);
    return result;
}

int value_parse_spans(struct text text, double low, double high, size_t most, struct table *edges,
                      struct error *error)
{
    size_t count;

    if (count_items(text, most, &count, error) < 0)
        return -EINVAL;
    edges->values = calloc(count, 2 * sizeof *edges->values);
    if (!edges->values)
        return error_set(error, -ENOMEM, "out of memory");
    edges->count = 2 * count;
    for (double *pair = edges->values; count-- > 0; pair += 2) {
        struct text item = take_item(&text);
        struct text second = item;
        struct text first = text_take(&second, ":");

        if (text_is_empty(first) || text_is_empty(second))
            return error_set(error, -EINVAL,
                             "'%.*s' is not LOW:HIGH; write both ends, as in 20:200,200:400",
                             TEXT_QUOTED(item));
        if (value_parse_number(first, false, low, high, &pair[0], error) < 0 ||
            value_parse_number(second, false, low, high, &pair[1], error) < 0)
            return -EINVAL;
        if (pair[0] >= pair[1])
            return error_set(error, -EINVAL, "'%.*s' is empty; write the lower number first",
                             TEXT_QUOTED(item));
    }
    return 0;
}

/* "3", or "2-5" with both ends. */
static int parse_run(const struct key *key, struct text item, struct span *run, struct error *error)
{
    struct text last = item;
    struct text first = text_take(&last, "-");
    int result;

    if (text_is_empty(first) || text_is_empty(last))
        first = last = item;
    result = value_parse_number(first, true, key->low, key->high, &run->low, error);
    if (result == 0)
        result = value_parse_number(last, true, key->low, key->high, &run->high, error);
    if (result == 0 && run->low > run->high)
        return error_set(error, -EINVAL, "'%.*s' runs backwards; write the lower number first",
                         TEXT_QUOTED(item));
    return result;
}

static int append_run(const struct key *key, struct span run, struct index_list *list,
                      struct error *error)
{
    size_t more = (size_t)(run.high - run.low) + 1;
    uint32_t *items;

    if (list->count + more > key->most_items)
        return too_many(key->most_items, error);
    items = reallocarray(list->items, list->count + more, sizeof *items);
    if (!items)
        return error_set(error, -ENOMEM, "out of memory");
    list->items = items;
    for (uint32_t i = 0; i < more; i++)
        items[list->count++] = (uint32_t)run.low + i;
    return 0;
}

int value_parse_indices(const struct key *key, struct text text, struct index_list *list,
                        struct error *error)
{
    size_t count;
    int result = count_items(text, key->most_items, &count, error);

    for (size_t i = 0; result == 0 && i < count; i++) {
        struct span run;

        result = parse_run(key, take_item(&text), &run, error);
        if (result == 0)
            result = append_run(key, run, list, error);
    }
    return result;
}

/* Directory services allow much in a name, so this refuses only what a config or JSON cannot hold.
 */
static int check_user(const char *name, struct error *error)
{
    json_t *utf8 = json_string(name);
    bool plain = utf8 && strcmp(name, "@") != 0 && !strpbrk(name, "\";#");

    json_decref(utf8);
    for (const char *at = name; *at; at++)
        plain = plain && !iscntrl((unsigned char)*at);
    if (plain)
        return 0;
    return error_set(error, -EINVAL, "'%s' is not the name of a user, or of a group after '@'",
                     name);
}

static int check_entry(const struct key *key, const struct name_list *list, size_t index,
                       struct error *error)
{
    const char *name = list->items[index];

    for (size_t i = 0; i < index; i++)
        if (strcmp(list->items[i], name) == 0)
            return error_set(error, -EINVAL, "'%s' is in the list twice", name);
    if (key->type == VALUE_USERS)
        return check_user(name, error);
    if (strcasecmp(name, key->blank) == 0)
        return error_set(error, -EINVAL, "'%s' cannot be part of a list", name);
    return name_check(name, error);
}

int value_parse_names(const struct key *key, struct text text, struct name_list *list,
                      struct error *error)
{
    int result = count_items(text, key->most_items, &list->count, error);

    if (result < 0)
        return result;
    list->items = calloc(list->count, sizeof *list->items);
    if (!list->items)
        return error_set(error, -ENOMEM, "out of memory");
    for (size_t i = 0; result == 0 && i < list->count; i++) {
        struct text item = take_item(&text);

        if (text_length(item) >= NAME_BYTES)
            return error_set(error, -EINVAL, "the name '%.*s...' is over the limit of %d bytes",
                             TEXT_QUOTED(item), NAME_BYTES - 1);
        memcpy(list->items[i], item.start, text_length(item));
        result = check_entry(key, list, i, error);
    }
    return result;
}
