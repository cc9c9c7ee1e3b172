/* Reads the members of JSON objects. One that is missing, or of another type, is "" or 0. */
#pragma once

#include <jansson.h>
#include <stdint.h>
#include <string.h>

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
    const json_t *item;
    size_t i;

    json_array_foreach (json_object_get(object, key), i, item)
        if (strcmp(json_is_string(item) ? json_string_value(item) : member_text(item, "name"),
                   name) == 0)
            return item;
    return NULL;
}

/* The sum of an object's members, such as a stream's losses by cause. */
static inline uint64_t members_total(json_t *object)
{
    uint64_t total = 0;

    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        total += member_count(object, json_object_iter_key(at));
    return total;
}
