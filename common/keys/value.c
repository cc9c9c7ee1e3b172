/* Moves values in and out of their fields, and prints them. */
#include "common/keys/value.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const size_t field_bytes[] = {
    [VALUE_COUNT] = sizeof(uint32_t),
    [VALUE_BYTES] = sizeof(uint64_t),
    [VALUE_REAL] = sizeof(double),
    [VALUE_CHOICE] = sizeof(uint32_t),
    [VALUE_FORMAT] = sizeof(struct format_value),
    [VALUE_NAME] = NAME_BYTES,
    [VALUE_NAMES] = sizeof(struct name_list),
    [VALUE_USERS] = sizeof(struct name_list),
    [VALUE_INDICES] = sizeof(struct index_list),
    [VALUE_REALS] = sizeof(struct table),
    [VALUE_RANGE] = sizeof(struct span),
    [VALUE_SLICE] = sizeof(struct span),
    [VALUE_METHOD] = sizeof(struct method),
};

union value value_get(const struct key *key, const struct settings *settings)
{
    union value value = {0};

    memcpy(&value, (const char *)settings + key->offset, field_bytes[key->type]);
    return value;
}

void value_put(const struct key *key, struct settings *settings, const union value *value)
{
    union value old = value_get(key, settings);

    value_release(key, &old);
    memcpy((char *)settings + key->offset, value, field_bytes[key->type]);
}

void value_release(const struct key *key, union value *value)
{
    if (key->type == VALUE_NAMES || key->type == VALUE_USERS)
        free(value->names.items);
    else if (key->type == VALUE_INDICES)
        free(value->indices.items);
    else if (key->type == VALUE_REALS)
        table_free(&value->reals);
    else if (key->type == VALUE_METHOD)
        table_free(&value->method.numbers);
}

bool value_is_blank(const struct key *key, const union value *value)
{
    static const char zeros[NAME_BYTES];

    return key->blank && memcmp(value->name, zeros, field_bytes[key->type]) == 0;
}

bool value_is_table(const struct key *key, const union value *value)
{
    return key->type == VALUE_METHOD && choice_takes_table(&key->choices[value->method.kind]);
}

static void print_reals(const double *reals, size_t count, const char *between, FILE *file)
{
    char number[NUMBER_TEXT_BYTES];

    for (size_t i = 0; i < count; i++)
        fprintf(file, "%s%s", i ? between : "", number_to_text(reals[i], number));
}

static void print_span(struct span span, FILE *file)
{
    print_reals(&span.low, 1, "", file);
    fputc(':', file);
    if (isfinite(span.high))
        print_reals(&span.high, 1, "", file);
}

static void print_method(const struct key *key, const struct method *method, FILE *file)
{
    const struct choice *choice = &key->choices[method->kind];
    const struct table *numbers = &method->numbers;

    if (!choice->is_bare)
        fprintf(file, "%s%s", choice->name, numbers->count ? ":" : "");
    for (size_t i = 0; i < numbers->count; i++) {
        if (i > 0)
            fputc(choice->argument == ARGUMENT_SPANS && i % 2 ? ':' : ',', file);
        print_reals(&numbers->values[i], 1, "", file);
    }
}

static void print_value(const struct key *key, const union value *value, FILE *file)
{
    switch (key->type) {
    case VALUE_COUNT:
        fprintf(file, "%" PRIu32, value->count);
        break;
    case VALUE_BYTES:
        fprintf(file, "%" PRIu64, value->bytes);
        break;
    case VALUE_REAL:
        print_reals(&value->real, 1, "", file);
        break;
    case VALUE_CHOICE:
        fputs(key->choices[value->choice].name, file);
        break;
    case VALUE_FORMAT:
        fputs(format_name_bits(value->format.format, value->format.bits), file);
        break;
    case VALUE_NAME:
        fputs(value->name, file);
        break;
    case VALUE_NAMES:
    case VALUE_USERS:
        for (size_t i = 0; i < value->names.count; i++)
            fprintf(file, "%s%s", i ? "," : "", value->names.items[i]);
        break;
    case VALUE_INDICES:
        for (size_t i = 0; i < value->indices.count; i++)
            fprintf(file, "%s%" PRIu32, i ? "," : "", value->indices.items[i]);
        break;
    case VALUE_REALS:
        print_reals(value->reals.values, value->reals.count, ",", file);
        break;
    case VALUE_RANGE:
    case VALUE_SLICE:
        print_span(value->span, file);
        break;
    case VALUE_METHOD:
        print_method(key, &value->method, file);
        break;
    }
}

char *value_to_text(const struct key *key, const union value *value)
{
    char *text = NULL;
    size_t length;
    FILE *file;
    bool failed;

    if (value_is_blank(key, value))
        return strdup(key->blank);
    file = open_memstream(&text, &length);
    if (!file)
        return NULL;
    print_value(key, value, file);
    failed = ferror(file);
    if (fclose(file) != 0 || failed) {
        free(text);
        return NULL;
    }
    return text;
}
