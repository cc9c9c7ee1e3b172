/* Works out the dimensions of a stream's array from its description. */
#include "client/files/write/dimension.h"

#include "client/cli/members.h"
#include "client/files/description.h"
#include "client/files/write/output.h"

#define BLOCK_POSITIONS 4096

static struct dimension counting(const char *name)
{
    return (struct dimension){name, "", .step = 1};
}

static struct dimension timed(const char *name, double seconds)
{
    return (struct dimension){name, "s", true, .step = seconds};
}

/* What an axis measures, by its member of a description and its unit. */
static const char *quantity_of(const char *member, const char *unit)
{
    static const char *const quantities[][3] = {{"axis", "Hz", "frequency"},
                                                {"axis", "m", "distance"},
                                                {"axis", "um", "depth"},
                                                {"axis", "bin", "bin"},
                                                {"line_axis", "m/s", "velocity"},
                                                {"line_axis", "Hz", "doppler"},
                                                {"line_axis", "bin", "doppler_bin"},
                                                {"line_axis", "s", "time"},
                                                {"channel_axis", "bin", "angle_bin"}};

    for (size_t i = 0; i < COUNT_OF(quantities); i++)
        if (strcmp(member, quantities[i][0]) == 0 && strcmp(unit, quantities[i][1]) == 0)
            return quantities[i][2];
    return "position";
}

/* Where the description has no such axis, it only counts, under the name `counted`. */
static struct dimension dimension_of_axis(const json_t *description, const char *member,
                                          const char *counted)
{
    const json_t *axis = json_object_get(description, member);
    const char *unit = member_text(axis, "unit");
    const json_t *wrap = json_object_get(axis, "wrap");

    if (!axis)
        return counting(counted);
    return (struct dimension){.name = quantity_of(member, unit),
                              .unit = strcmp(unit, "bin") == 0 ? "" : unit,
                              .has_scale = true,
                              .first = member_number(axis, "first"),
                              .step = member_number(axis, "step"),
                              .wrap_index = member_count(wrap, "index"),
                              .wrap_first = member_number(wrap, "first"),
                              .list = json_object_get(axis, "centers"),
                              .count = member_count(axis, "count")};
}

struct dimension dimension_of_lines(const json_t *description, bool evenly)
{
    double seconds = evenly ? description_line_seconds(description) : 0;

    if (!description_is_doppler(description))
        return seconds > 0 ? timed("time", seconds) : counting("line");
    struct dimension lines = dimension_of_axis(description, "line_axis", "line");

    lines.period = lines.count;
    return lines;
}

struct dimension dimension_of_channels(const json_t *description)
{
    const json_t *chosen = json_object_get(json_object_get(description, "settings"), "channel");
    struct dimension channels = counting("channel");

    if (json_object_get(description, "channel_axis"))
        return dimension_of_axis(description, "channel_axis", "channel");
    if (description_has(description, "combine", "stokes"))
        return (struct dimension){"stokes", "", .step = 1, .is_stokes = true};
    channels.has_scale = true;
    if (json_array_size(chosen) == member_count(description, "channels"))
        channels.list = chosen;
    return channels;
}

struct dimension dimension_of_samples(const json_t *description)
{
    double rate = input_number(description, "sample_rate");

    if (description_is_pipeline(description))
        return dimension_of_axis(description, "axis", "bin");
    return rate > 0 ? timed("sample_time", 1 / rate) : counting("sample");
}

void dimensions_of_array(const json_t *description, const struct geometry *geometry,
                         enum array_form form, bool evenly,
                         struct dimension dimensions[NPY_MAX_DIMENSIONS])
{
    struct dimension *next = dimensions;
    bool has_channels = geometry->channels > 1;

    if (form != ARRAY_LINES)
        *next++ = counting("frame");
    if (description_is_list(description)) {
        *next++ = counting("detection");
        *next = counting("column");
        return;
    }
    if (geometry->line_bits % 8 == 0)
        *next++ = dimension_of_lines(description, evenly || form == ARRAY_FRAMES);
    if (array_holds_bytes(geometry)) {
        *next = counting("byte");
        return;
    }
    if (has_channels && geometry->planar)
        *next++ = dimension_of_channels(description);
    *next++ = dimension_of_samples(description);
    if (has_channels && !geometry->planar)
        *next++ = dimension_of_channels(description);
    *next = counting("iq");
}

void dimensions_split_volumes(struct dimension dimensions[NPY_MAX_DIMENSIONS])
{
    memmove(dimensions + 1, dimensions, (NPY_MAX_DIMENSIONS - 1) * sizeof *dimensions);
    dimensions[0] = counting("volume");
}

void dimensions_searched(const json_t *description, struct dimension dimensions[SEARCHED_AXES])
{
    struct dimension *bins = &dimensions[2];

    dimensions[0] = dimension_of_lines(description, false);
    dimensions[1] = dimension_of_axis(description, "channel_axis", "channel");
    *bins = dimension_of_samples(description);
    if (*bins->unit || !bins->has_scale)
        return;
    bins->name = "spectrum_bin";
    bins->has_scale = bins->first != 0 || bins->list;
}

struct dimension dimension_of_edges(const json_t *description, uint32_t end)
{
    const json_t *edges = json_object_get(json_object_get(description, "axis"), "edges");

    return (struct dimension){end ? "high_edge" : "low_edge",
                              dimension_of_samples(description).unit,
                              .has_scale = edges,
                              .list = edges,
                              .end = end,
                              .count = json_array_size(edges)};
}

void dimensions_beside(const json_t *description, struct dimension dimensions[DIMENSIONS_BESIDE])
{
    memset(dimensions, 0, SEARCHED_AXES * sizeof *dimensions);
    if (description_is_list(description))
        dimensions_searched(description, dimensions);
    for (uint32_t end = 0; end < 2; end++)
        dimensions[SEARCHED_AXES + end] = dimension_of_edges(description, end);
}

const char *dimension_label(const struct dimension *dimension, uint64_t index)
{
    static const char *const parameters[] = {"I", "Q", "U", "V"};

    return dimension->is_stokes ? parameters[index % COUNT_OF(parameters)] : NULL;
}

double dimension_position(const struct dimension *dimension, uint64_t index)
{
    if (dimension->period)
        index %= dimension->period;
    const json_t *item = json_array_get(dimension->list, index);

    if (dimension->list)
        return json_number_value(json_is_array(item) ? json_array_get(item, dimension->end) : item);
    if (dimension->wrap_index && index >= dimension->wrap_index)
        return dimension->wrap_first + (double)(index - dimension->wrap_index) * dimension->step;
    return dimension->first + (double)index * dimension->step;
}

int dimension_write(const struct dimension *dimension, uint64_t count, const struct outfile *file,
                    uint64_t offset, struct error *error)
{
    double block[BLOCK_POSITIONS];
    int result = 0;

    for (uint64_t first = 0; first < count && result == 0; first += COUNT_OF(block)) {
        uint64_t taken = min_u64(count - first, COUNT_OF(block));

        for (uint64_t i = 0; i < taken && !dimension->spool; i++)
            block[i] = dimension_position(dimension, first + i);
        if (dimension->spool)
            result = infile_read_at(dimension->spool, block, taken * sizeof *block,
                                    first * sizeof *block, error);
        if (result == 0)
            result = outfile_write_at(file, block, taken * sizeof *block,
                                      offset + first * sizeof *block, error);
    }
    return result;
}
