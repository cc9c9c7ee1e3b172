/* The numbered files of a recording that is split by size or time. */
#include "client/flow/split.h"

#include "common/base/clock.h"
#include "common/base/numbers.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MOST_SPLIT 1e18

/* A bare m could be either minutes or mebibytes, so letter case counts and it is neither. */
static const struct {
    const char *names[3];
    uint64_t bytes;
    uint64_t seconds;
} units[] = {
    {{"B"}, 1, 0},
    {{"K", "KiB", "KB"}, KIB, 0},
    {{"M", "MiB", "MB"}, MIB, 0},
    {{"G", "GiB", "GB"}, GIB, 0},
    {{"T", "TiB", "TB"}, KIB *GIB, 0},
    {{"s"}, 0, 1},
    {{"min"}, 0, 60},
    {{"h"}, 0, 3600},
    {{"d"}, 0, 86400},
};

int split_parse(const char *text, struct split *split, struct error *error)
{
    char *unit;
    double number = strtod(text, &unit);

    unit += strspn(unit, " ");
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        double amount = number * (double)(units[i].bytes + units[i].seconds * NS_PER_S);

        for (size_t k = 0; k < COUNT_OF(units[i].names) && units[i].names[k]; k++) {
            if (strcmp(unit, units[i].names[k]) != 0 || !(amount >= 1 && amount <= MOST_SPLIT))
                continue;
            *(units[i].bytes ? &split->bytes : &split->ns) = (uint64_t)amount;
            return 0;
        }
    }
    return error_set(error, -EINVAL,
                     "--split takes a size, such as 500M or 2GiB, or a time, such as 30s, 10min or "
                     "1h; not '%s'",
                     text);
}

/* Older files may have been moved away, so the count goes on from the highest that is left. */
static uint64_t highest_number(const char *pattern, const char *name, const char *suffix)
{
    size_t stem = (size_t)(suffix - name);
    char folder[PATH_MAX];
    uint64_t highest = 0;

    snprintf(folder, sizeof folder, "%.*s.", (int)(name - pattern), pattern);
    DIR *entries = opendir(folder);

    for (const struct dirent *entry; entries && (entry = readdir(entries));) {
        char *rest;

        if (strncmp(entry->d_name, name, stem) != 0 || entry->d_name[stem] != '-' ||
            !strspn(entry->d_name + stem + 1, "0123456789"))
            continue;
        uint64_t number = strtoull(entry->d_name + stem + 1, &rest, 10);

        if (strncmp(rest, suffix, strlen(suffix)) == 0 && number < UINT64_MAX)
            highest = max_u64(highest, number);
    }
    if (entries)
        closedir(entries);
    return highest;
}

int series_next(struct series *series, struct error *error)
{
    const char *pattern = series->pattern;
    const char *name = basename(pattern);
    const char *dot = strrchr(name, '.');
    const char *suffix = dot && dot != name ? dot : name + strlen(name);

    if (strcmp(pattern, "-") == 0 || !*name)
        return error_set(error, -EINVAL,
                         "--split and --trigger need a file's name to number, not '%s'", pattern);
    if (!series->number)
        series->number = highest_number(pattern, name, suffix);
    if (snprintf(series->path, sizeof series->path, "%.*s-%06" PRIu64 "%s", (int)(suffix - pattern),
                 pattern, ++series->number, suffix) >= (int)sizeof series->path)
        return error_set(error, -ENAMETOOLONG, "%s: the name is too long", pattern);
    return 0;
}
