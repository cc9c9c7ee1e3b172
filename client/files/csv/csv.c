/* Reads columns of text into a temporary array of f64, whose rate is then known. */
#include "client/cli/messages.h"
#include "client/files/csv/clock.h"
#include "client/files/csv/columns.h"
#include "client/files/csv/headers.h"
#include "client/files/csv/plain_number.h"
#include "client/files/read/spool.h"
#include "client/files/types/array.h"
#include "common/base/digest.h"
#include "common/tables/marks.h"

#include <inttypes.h>
#include <math.h>
#include <unistd.h>

#define HEAD_BYTES (256 * KIB) /* read at once; the first hold any preamble */
#define LIMIT_ROW_BYTES (256 * MIB)
#define BATCH_VALUES 32768
#define MOST_NAMES 256
#define DAY_S 86400.0

struct csv {
    struct infile *file;
    char *text;
    size_t room;
    size_t filled;
    size_t whole; /* of those: the bytes of whole lines */
    bool ended;

    struct csv_layout layout;
    struct csv_columns columns;
    struct marks marks;
    struct row_clock clock;
    double days_s; /* that have passed, where times have no date */
    uint64_t names_digest;
    bool may_have_header; /* of 0, 1, 2, as pandas writes one */
    uint64_t rows;
    size_t empty_rows;  /* before the first samples */
    size_t footer_rows; /* since the last */
    struct error first_fault;

    int spool;
    double *values;
    size_t value_count;
};

static bool is_line_end(char letter)
{
    return letter == '\n' || letter == '\r';
}

/* Drops the lines that were taken, and reads until there are more. */
static int read_lines(struct csv *csv, struct text *lines, struct error *error)
{
    if (csv->text)
        memmove(csv->text, csv->text + csv->whole, csv->filled -= csv->whole);
    for (csv->whole = 0; !csv->whole && !csv->ended;) {
        if (csv->filled >= LIMIT_ROW_BYTES)
            return error_set(error, -EFBIG, "a line is over the limit of 256 MiB");
        if (!csv->text || csv->filled + HEAD_BYTES > csv->room) {
            char *larger = realloc(csv->text, (csv->room = 2 * csv->filled + HEAD_BYTES) + 1);

            if (!larger)
                return error_set(error, -ENOMEM, "out of memory");
            csv->text = larger;
        }
        char *fresh = csv->text + csv->filled;
        int64_t got =
            csv->file->reader.read(&csv->file->reader, fresh, csv->room - csv->filled, error);

        if (got < 0)
            return (int)got;
        if (memchr(fresh, '\0', (size_t)got))
            return error_set(error, -EBADMSG,
                             "this is not plain text throughout; if raw samples follow a header, "
                             "give its length with --skip");
        csv->whole = csv->filled += (size_t)got;
        csv->text[csv->filled] = '\0';
        csv->ended = csv->filled < csv->room;
        /* A CR at the very end may have its LF to come. */
        csv->whole -= !csv->ended && csv->text[csv->whole - 1] == '\r';
        while (!csv->ended && csv->whole && !is_line_end(csv->text[csv->whole - 1]))
            csv->whole--;
    }
    *lines = (struct text){csv->text, csv->text + csv->whole};
    return 0;
}

static bool read_time(struct csv *csv, struct text cell, double *time)
{
    struct cell_number number;
    bool has_date;

    if (csv->layout.kinds[csv->columns.time] == CELL_NUMBER) {
        bool is_number = cell_to_number(cell, &number);

        *time = number.real;
        return is_number && isfinite(*time);
    }
    if (!clock_read_stamp(cell, time, &has_date))
        return false;
    if (!has_date && csv->clock.rows && *time + csv->days_s < csv->clock.last - DAY_S / 2)
        csv->days_s += DAY_S;
    *time += csv->days_s;
    return true;
}

static int refuse_cell(const struct rows *rows, struct text cell, size_t column,
                       struct error *error)
{
    if (text_is_empty(cell))
        return error_set(error, -EBADMSG, "line %zu has no number in column %zu: '%.*s'",
                         rows->line, column + 1, TEXT_QUOTED(rows->row));
    return error_set(error, -EBADMSG,
                     "line %zu has '%.*s' in column %zu, which is not a finite, real number",
                     rows->line, TEXT_QUOTED(cell), column + 1);
}

/* Returns 0, or 1 for a row whose samples are all empty. */
static int read_cells(struct csv *csv, const struct rows *rows, struct error *error)
{
    const struct csv_columns *columns = &csv->columns;
    struct text rest = rows->row;
    struct cell_number number;
    size_t empty = 0;
    double time = 0;
    int result = 0;

    for (size_t i = 0; i < csv->layout.width; i++) {
        struct text cell = cell_take(&rest, csv->layout.separator);
        bool is_good = i != columns->time || read_time(csv, cell, &time);

        if (columns->has_milliseconds && i == columns->time + 1) {
            is_good = cell_to_number(cell, &number);
            time += number.real / 1000;
        }
        if (columns->places[i]) {
            is_good &= cell_to_number(cell, &number) && !number.is_complex && isfinite(number.real);
            csv->values[csv->value_count + columns->places[i] - 1] = number.real;
            empty += text_is_empty(cell);
        }
        if (columns->places[i] && is_good)
            marks_note(&csv->marks, cell, rows->line);
        if (!is_good && result == 0)
            result = refuse_cell(rows, cell, i, error);
    }
    if (result == 0 && !text_is_empty(rest) &&
        csv_cell_kind(cell_take(&rest, csv->layout.separator)) == CELL_NUMBER)
        return error_set(error, -EBADMSG, "line %zu has more numbers than the others: '%.*s'",
                         rows->line, TEXT_QUOTED(rows->row));
    if (result == 0 && columns->time != NO_TIME)
        clock_add(&csv->clock, time, rows->line);
    return empty == columns->count ? 1 : result;
}

static int flush(struct csv *csv, struct error *error)
{
    size_t bytes = csv->value_count * sizeof(double);

    csv->value_count = 0;
    return spool_write(csv->spool, csv->values, bytes, error);
}

/* What may stand after the samples: words, rows with none, and a last row that was cut short. */
static bool may_be_footer(const struct csv *csv, const struct rows *rows, int result)
{
    struct text first = csv_cell(rows->row, csv->layout.separator, csv->layout.first);

    return result == 1 ||
           (csv->ended && !is_line_end(csv->text[csv->whole - 1]) && text_is_empty(rows->rest)) ||
           (csv_cell_kind(first) == CELL_OTHER && !cell_is_placeholder(first));
}

static const char *skip_blanks(const char *at)
{
    while (*at == ' ')
        at++;
    return at;
}

/* Takes a row of nothing but plain numbers, as nearly all are. Leaves any other alone. */
static bool take_plain_row(struct csv *csv, struct rows *rows)
{
    const struct csv_columns *columns = &csv->columns;
    char separator = csv->layout.separator;
    bool has_commas = csv->marks.comma.surely_decimal && separator != ',';
    bool is_settled = has_commas || csv->marks.point.surely_decimal;
    double *values = csv->values + csv->value_count;
    const char *at = rows->rest.start;
    double time = 0;

    for (size_t i = 0; i < csv->layout.width; i++) {
        const char *start = skip_blanks(at);
        double number = 0;
        const char *end = csv->layout.kinds[i] == CELL_NUMBER
                              ? take_plain_number(start, has_commas ? ',' : '.', &number)
                              : start;

        if (!end || csv->layout.kinds[i] == CELL_STAMP)
            return false;
        at = skip_blanks(end);
        if (*at == separator && separator != SEPARATOR_NONE)
            at++;
        else if (!is_line_end(*at) && (separator != SEPARATOR_SPACES || at == end))
            return false;
        if (columns->places[i])
            values[columns->places[i] - 1] = number;
        if (columns->places[i] && !is_settled)
            marks_note(&csv->marks, (struct text){start, end}, rows->line + 1);
        time = i == columns->time ? number : time;
    }
    if (!is_line_end(*at))
        return false;
    rows->rest.start = at + 1 + (at[0] == '\r' && at + 1 < rows->rest.end && at[1] == '\n');
    rows->line++;
    if (columns->time != NO_TIME)
        clock_add(&csv->clock, time, rows->line);
    return true;
}

static int read_rows(struct csv *csv, struct rows *rows, struct error *error)
{
    while (!text_is_empty(rows->rest)) {
        bool is_plain = take_plain_row(csv, rows);

        if (!is_plain && !rows_next(rows))
            break;
        int result = is_plain ? 0 : read_cells(csv, rows, error);

        if (result == 1 && !csv->rows) {
            csv->empty_rows++;
            continue;
        }
        if (result != 0 && csv->rows && may_be_footer(csv, rows, result)) {
            if (!csv->footer_rows++)
                csv->first_fault = *error;
            continue;
        }
        if (csv->footer_rows)
            return error_set(error, -EBADMSG, "%s", csv->first_fault.text);
        if (result < 0)
            return result;
        csv->rows++;
        csv->value_count += csv->columns.count;
        if (csv->value_count >= BATCH_VALUES && (result = flush(csv, error)) < 0)
            return result;
    }
    return 0;
}

/* While the head is at hand. */
static void note_headers(struct csv *csv)
{
    const struct csv_layout *layout = &csv->layout;
    struct rows rows = layout->data;
    double number;

    for (size_t i = 0; i < min_u64(layout->width, MOST_NAMES) && layout->header_count; i++) {
        struct text name = csv_header_cell(layout, layout->header_count - 1, i);

        if (csv->columns.places[i])
            csv->names_digest = digest_add(csv->names_digest, name.start, text_length(name));
    }
    csv->may_have_header = !csv->columns.are_named && layout->width > 1 && rows_next(&rows) &&
                           !text_find(rows.row, ".");
    for (size_t i = 0; i < layout->width && csv->may_have_header; i++)
        csv->may_have_header =
            text_to_number(cell_take(&rows.row, layout->separator), &number) && number == (double)i;
}

static int convert(struct csv *csv, const struct source_request *request, struct error *error)
{
    uint64_t size = infile_left(csv->file);
    struct text head;
    int result = read_lines(csv, &head, error);

    if (result < 0)
        return result;
    text_skip(&head, BYTE_ORDER_MARK);
    result = csv_find_layout(head, &csv->layout, error);
    if (result == 0)
        result = csv_choose_columns(&csv->layout, request->variable, &csv->columns, error);
    if (result == 0 && !(csv->values = calloc(BATCH_VALUES + csv->columns.count, sizeof(double))))
        return error_set(error, -ENOMEM, "out of memory");
    if (result < 0)
        return result;
    if ((csv->spool = spool_create(csv->ended ? csv->filled : size, error)) < 0)
        return csv->spool;
    note_headers(csv);
    struct rows rows = csv->layout.data;

    while ((result = read_rows(csv, &rows, error)) == 0 && !csv->ended &&
           (result = read_lines(csv, &rows.rest, error)) == 0)
        continue;
    if (result == 0)
        result = flush(csv, error);
    return result == 0 && marks_check(&csv->marks, csv->layout.separator, error) < 0 ? -EBADMSG
                                                                                     : result;
}

static int take_rate(const struct csv *csv, struct opened_file *opened,
                     const struct source_request *request, struct error *error)
{
    const struct csv_columns *columns = &csv->columns;
    size_t uneven = clock_find_uneven(&csv->clock);
    double rate = columns->rate != 0 ? columns->rate : clock_rate(&csv->clock, columns->unit_s);
    bool is_given = request->input->sample_rate > 0;

    if (uneven && !is_given && columns->shows_gaps)
        return error_set(error, -EINVAL,
                         "column %zu does not rise evenly, near line %zu, so samples may be "
                         "missing; to take the rows as evenly spaced, give --sample-rate",
                         columns->time + 1, uneven);
    if (uneven)
        print_message("%s: column %zu does not rise evenly, near line %zu, but the rows are taken "
                      "as evenly spaced",
                      opened->name, columns->time + 1, uneven);
    else
        opened_infer_rate(opened, request, rate);
    if (columns->time != NO_TIME && rate == 0 && !is_given)
        print_message("%s: column %zu is an axis, but not one of times in a known unit; for "
                      "frequencies in Hz, give --sample-rate",
                      opened->name, columns->time + 1);
    return 0;
}

static struct stored_array describe(const struct csv *csv, const struct source_request *request)
{
    const struct input_settings *wanted = request->input;
    size_t count = csv->columns.count;
    struct stored_array array = {
        .header = {'f', sizeof(double), .dimensions = 2, .shape = {csv->rows, count}}};
    bool rows_are_lines = settings_given(&wanted->base, "samples") && wanted->samples == count &&
                          csv->columns.unit_s == 0 && !request->variable;

    if (csv->rows == 1 && !csv->columns.are_named)
        array.header = (struct npy_header){'f', sizeof(double), .dimensions = 1, .shape = {count}};
    else if (csv->columns.are_named && !rows_are_lines && !request->transpose)
        array.channels = (uint32_t)count;
    return array;
}

int csv_open(struct opened_file *opened, const struct source_request *request, struct error *error)
{
    struct csv csv = {opened->file, .spool = -1};
    struct infile *values = NULL;
    int result = convert(&csv, request, error);
    struct stored_array array = describe(&csv, request);

    if (result == 0 && csv.empty_rows)
        print_message("%s: left out %zu line%s with no samples, before the first", opened->name,
                      csv.empty_rows, plural(csv.empty_rows));
    opened->metadata.names_digest = request->variable ? 0 : csv.names_digest;
    if (result == 0 && csv.may_have_header)
        print_message(
            "%s: its first line is read as samples; if it numbers the columns, put a # before it",
            opened->name);
    if (result == 0 && csv.footer_rows)
        print_message("%s: left out its last %zu line%s: %s", opened->name, csv.footer_rows,
                      plural(csv.footer_rows), csv.first_fault.text);
    if (result == 0)
        result = take_rate(&csv, opened, request, error);
    if (result == 0)
        result = array_check(&array.header, error);
    free(csv.text);
    free(csv.values);
    free(csv.layout.kinds);
    free(csv.columns.places);
    if (result < 0) {
        close(csv.spool);
        return result;
    }
    result = spool_open(csv.spool, &values, error);
    opened_replace(opened, values);
    return result < 0 ? result : array_open(opened, array, request, error);
}
