/* Reads the members of JSON objects. One that is missing, or of another type, is "" or 0. */
#pragma once

#include <jansson.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

/* Declares `item` as each of the list `key` in turn. The outer loop only holds its index. */
#define FOR_EACH_ITEM(item, object, key)                                                           \
    for (size_t item##_index = 0; item##_index == 0; item##_index = 1)                             \
        for (const json_t *(item);                                                                 \
             ((item) = json_array_get(json_object_get(object, key), item##_index));                \
             item##_index++)

static inline const char *member_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));

    return text ? text : "";
}

static inline double member_number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static inline uint64_t member_count(const json_t *object, const char *key)
{
    json_int_t value = json_integer_value(json_object_get(object, key));

    return value > 0 ? (uint64_t)value : 0;
}

/* The item of the list `key` that is this name, or has it as its "name"; or NULL. */
static inline const json_t *member_named(const json_t *object, const char *key, const char *name)
{
    FOR_EACH_ITEM (item, object, key)
        if (strcmp(json_is_string(item) ? json_string_value(item) : member_text(item, "name"),
                   name) == 0)
            return item;
    return NULL;
}

#define CHANNEL_NAME_BYTES 24

/* Names the channels of an entry in an input's `levels`, as "2" or "8-15". */
static inline const char *member_channels(const json_t *entry, char name[CHANNEL_NAME_BYTES])
{
    unsigned first = (unsigned)member_count(entry, "channel");
    unsigned count = (unsigned)member_count(entry, "count");

    if (count > 1)
        snprintf(name, CHANNEL_NAME_BYTES, "%u-%u", first, first + count - 1);
    else
        snprintf(name, CHANNEL_NAME_BYTES, "%u", first);
    return name;
}

/* JSON has no NaN or infinity. */
static inline json_t *real_or_null(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}
