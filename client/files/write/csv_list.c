/* The list's own five columns come first, so that they have the places that they have in an array.
 */
#include "client/files/write/csv_list.h"

#include "client/cli/members.h"
#include "client/files/description.h"
#include "common/contract/list.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

/* A recording has timestamps. A file's own frames may have pauses between them that it hides. */
static bool has_time(const struct sink_output *output)
{
    const json_t *description = output->content.description;

    return (output->options.is_one_signal || description_joins_lines(description)) &&
           description_line_seconds(description) > 0;
}

void csv_put_list_header(struct csv_text *text, const struct sink_output *output)
{
    const json_t *description = output->content.description;
    struct dimension axes[SEARCHED_AXES];
    char title[CELL_BYTES];

    FOR_EACH_ITEM (name, json_object_get(description, "detections"), "columns")
        csv_put(text, "%s", json_string_value(name));
    csv_put(text, "frame");
    if (output->options.live || has_time(output))
        csv_put(text, output->options.live ? "timestamp (s)" : "time (s)");
    dimensions_searched(description, axes);
    for (size_t i = 0; i < COUNT_OF(axes); i++)
        if (axes[i].has_scale)
            csv_put(text, "%s", csv_title(&axes[i], title));
    csv_end_row(text);
}

static void put_time(struct csv_text *text, const struct sink_output *output,
                     const struct line_times *times, uint32_t line)
{
    struct line_start start = line_times_at(times, line);

    if (output->options.live)
        csv_put_timestamp(text, start.timestamp_ns);
    else if (has_time(output))
        csv_put(text, "%.*g", DBL_DIG, (double)start.sample * times->sample_seconds);
}

void csv_put_list(struct csv_text *text, const struct sink_output *output,
                  const json_t *description, const struct sigpipe_frame *frame,
                  const struct line_times *times)
{
    const struct detection *list = frame->data;
    struct dimension columns[SEARCHED_AXES];
    struct dimension axes[SEARCHED_AXES];

    dimensions_searched(output->content.description, columns);
    dimensions_searched(description, axes);
    for (const struct detection *found = list; found < list + frame->lines; found++) {
        const float place[SEARCHED_AXES] = {found->line, found->channel, found->bin};

        csv_put(text, "%.0f,%.0f,%.0f,%.*g,%.*g,%" PRIu64, (double)found->line,
                (double)found->channel, (double)found->bin, FLT_DECIMAL_DIG, (double)found->level,
                FLT_DECIMAL_DIG, (double)found->threshold, frame->sequence);
        put_time(text, output, times, (uint32_t)found->line);
        /* A live change may have given an axis another unit than the header has. */
        for (size_t i = 0; i < SEARCHED_AXES; i++)
            if (columns[i].has_scale)
                csv_put(text, "%.*g", DBL_DIG,
                        strcmp(columns[i].name, axes[i].name) == 0
                            ? dimension_position(&axes[i], (uint64_t)place[i])
                            : NAN);
        csv_end_row(text);
    }
}
