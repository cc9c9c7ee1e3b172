/* Works a sample rate out of a column of times. */
#include "client/files/csv/clock.h"

#include "common/tables/cells.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define LONGEST_STAMP 64
#define DAY_S 86400.0
#define GAP_STEPS 1.75  /* a step so long means that a row is missing */
#define DRIFT_STEPS 1.5 /* from where an even rate would have a row */

static bool is_zone(struct text text)
{
    if (text_skip(&text, "+") || text_skip(&text, "-"))
        return text_is_digits(text_take(&text, ":")) && !text_find(text, ".,; \t");
    return text_length(text) <= 4 && !text_find(text, "0123456789.,;\t");
}

bool clock_read_stamp(struct text cell, double *seconds, bool *has_date)
{
    char text[LONGEST_STAMP];
    struct cell_number second;
    struct tm day = {0};
    char *end;

    if (text_length(cell) >= sizeof text || !text_find(cell, ":"))
        return false;
    snprintf(text, sizeof text, "%.*s", (int)text_length(cell), cell.start);
    char *clock = strchr(text, ':');

    while (clock > text && strchr("0123456789", clock[-1]))
        clock--;
    long hour = strtol(clock, &end, 10);
    const char *at = end + 1;
    long minute = strtol(at, &end, 10);
    bool has_seconds = *end == ':';

    if (has_seconds) {
        at = end + 1;
    } else if (*end == '.' || *end == ',') { /* a spreadsheet's mm:ss.0 */
        minute = hour;
        hour = 0;
    } else if (clock > text) { /* without a date, 12:30 could be minutes and seconds */
        at = end;
    } else {
        return false;
    }
    struct text digits = {at, at + strspn(at, "0123456789.,")};

    /* Nothing may stand around it but a date, and AM, PM or a zone. */
    if (*clock == ':' ||
        (!cell_to_number(digits, &second) && (has_seconds || !text_is_empty(digits))) ||
        strspn(text, "0123456789-/. T_") < (size_t)(clock - text) ||
        !(is_zone(text_trim(text_of(digits.end)))))
        return false;
    if (strcasestr(digits.end, "AM") || strcasestr(digits.end, "PM"))
        hour = hour % 12 + (strcasestr(digits.end, "PM") ? 12 : 0);
    /* Other dates could have the month or the day first, so only their time of day is used. */
    *has_date = strptime(text, "%Y-%m-%d", &day) && text[4] == '-';
    /* Near the present, so that a real keeps the microseconds. */
    *seconds = (*has_date ? (double)timegm(&day) - 20000 * DAY_S : 0) + 3600.0 * (double)hour +
               60.0 * (double)minute + second.real;
    return true;
}

void clock_add(struct row_clock *clock, double time, size_t line)
{
    double step = time - clock->last;

    if (!clock->rows)
        clock->first = time;
    if (clock->rows == 1 || (clock->rows && step < clock->least_step)) {
        clock->least_step = step;
        clock->line_of_least = line;
    }
    if (clock->rows == 1 || (clock->rows && step > clock->most_step)) {
        clock->most_step = step;
        clock->line_of_most = line;
    }
    if (clock->rows && step > 0 && (step < clock->least_rise || clock->least_rise == 0))
        clock->least_rise = step;
    if (clock->rows >> clock->mark_shift == CLOCK_MARKS) {
        for (size_t i = 0; i < CLOCK_MARKS / 2; i++)
            clock->marks[i] = clock->marks[2 * i];
        clock->mark_shift++;
    }
    if (!(clock->rows & ((UINT64_C(1) << clock->mark_shift) - 1)))
        clock->marks[clock->rows >> clock->mark_shift] = time - clock->first;
    clock->last = time;
    clock->rows++;
}

size_t clock_find_uneven(const struct row_clock *clock)
{
    if (clock->rows < 2)
        return 0;
    double mean = (clock->last - clock->first) / (double)(clock->rows - 1);
    /* Times with too few digits stand still, and then leap. */
    double grain = clock->least_step > 0 ? mean : fmax(mean, clock->most_step);

    if (clock->least_step < 0 || mean <= 0)
        return clock->line_of_least;
    if (clock->least_step > 0 && clock->most_step > GAP_STEPS * fmax(mean, clock->least_rise))
        return clock->line_of_most;
    /* In a power of ten's notation the leaps grow tenfold, and never by less. */
    double tens = log10(clock->most_step / clock->least_rise);

    if (clock->least_step == 0 && clock->most_step > GAP_STEPS * fmax(mean, clock->least_rise) &&
        fabs(tens - round(tens)) > 0.01)
        return clock->line_of_most;
    for (uint64_t row = 0; row < clock->rows; row += UINT64_C(1) << clock->mark_shift)
        if (fabs(clock->marks[row >> clock->mark_shift] - (double)row * mean) > DRIFT_STEPS * grain)
            return clock->line_of_most;
    return 0;
}

double clock_rate(const struct row_clock *clock, double unit_s)
{
    double span = clock->last - clock->first;
    char text[NUMBER_TEXT_BYTES];

    if (span <= 0 || unit_s == 0)
        return 0;
    double rate = (double)(clock->rows - 1) / span / unit_s;
    double rounding = 4 * DBL_EPSILON * fmax(fabs(clock->first), fabs(clock->last));
    double doubt = rate * (clock->most_step - clock->least_step + rounding) / span;

    for (int digits = 1; digits < DBL_DIG; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, rate);
        if (fabs(strtod(text, NULL) - rate) <= doubt)
            return strtod(text, NULL);
    }
    return rate;
}
