/* The command `calibrate`: measures a table, saves it, and puts it in force. */
#include "client/cli/args.h"
#include "client/cli/control.h"
#include "client/cli/messages.h"
#include "client/cli/paths.h"
#include "client/ctl/calibrate/methods.h"
#include "client/ctl/commands.h"
#include "client/files/write/outfile.h"
#include "common/keys/number.h"
#include "common/tables/table_file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define MOST_SAMPLES (UINT64_C(1) << 23) /* of all recordings together, which bounds the memory */
#define DEFAULT_DEPTHS 2                 /* the fewest that tell chirp from dispersion */

static const struct kind {
    const char *name;
    const char *key;
    int (*measure)(struct calibration *calibration, struct error *error);
    bool of_fringes;
    uint64_t lines; /* that it takes from each recording, unless told */
} kinds[] = {
    {"background", "background", calibrate_background, false, 4096},
    {"resample", "resample", calibrate_resample, true, 256},
    {"dispersion", "dispersion", calibrate_dispersion, true, 512},
    {"fixed-pattern", "fixed_pattern", calibrate_fixed_pattern, false, 4096},
};

static const char *const fit_names[] = {
    [FIT_AUTO] = "auto", [FIT_MIRROR] = "mirror", [FIT_SAMPLE] = "sample", [FIT_CLOCK] = "clock"};

struct request {
    const struct kind *kind;
    const char *const *files; /* or NULL, for live frames */
    uint64_t recordings;
    uint64_t lines;
    const char *method;  /* or NULL */
    const char *channel; /* or NULL */
    /* For each recording, one for each channel. */
    struct recording *gathered[MAX_RECORDINGS];
    struct outfile saved;
};

static int await_mirror(size_t depth, size_t depths, struct error *error)
{
    int typed;

    print_message("depth %zu of %zu: %s, then press Enter", depth + 1, depths,
                  depth ? "move the mirror, best to the other side of zero delay"
                        : "place the mirror");
    while ((typed = getchar()) != '\n')
        if (typed == EOF)
            return error_set(error, -EIO,
                             "standard input ended; press Enter at each depth, or use --from");
    return 0;
}

static int gather_all(struct request *request, const struct calibration *calibration,
                      struct error *error)
{
    const struct chain *chain = calibration->chain;
    /* A mean keeps each line's padded spectrum; fringes are transformed at their own length. */
    uint64_t line_cost = chain->recipe->contract.length;

    if (!request->kind->of_fringes && chain->recipe->transform.size > line_cost)
        line_cost = chain->recipe->transform.size;
    uint64_t most =
        max_u64(MOST_SAMPLES / line_cost / request->recordings / chain->channel_count, 1);
    int result = 0;

    if (request->lines > most)
        return error_set(error, -EINVAL, "--lines is past the limit of %ju for lines this long",
                         (uintmax_t)most);
    for (size_t i = 0; result == 0 && i < request->recordings; i++) {
        struct recording *recording = arena_alloc(chain->channel_count, sizeof *recording);

        if (!request->files && request->recordings > 1)
            result = await_mirror(i, request->recordings, error);
        if (result == 0)
            result = gather(chain, request->files ? request->files[i] : NULL, request->saved.name,
                            request->lines ? request->lines : min_u64(request->kind->lines, most),
                            !request->kind->of_fringes, recording, error);
        recording->is_clock = calibration->method == FIT_CLOCK;
        request->gathered[i] = recording;
    }
    return result;
}

static int choose_channels(const struct request *request, bool is_clock, struct chain *chain,
                           struct error *error)
{
    if (request->channel) {
        double channel;

        if (value_parse_number(text_of(request->channel), true, 0, LIMIT_CHANNELS - 1, &channel,
                               error) == 0)
            return chain_choose_channel(chain, (uint32_t)channel, is_clock, error);
        error_prefix(error, "--channel");
        return -EINVAL;
    }
    if (chain->channel_count == 1 || request->kind->measure == calibrate_background)
        return 0;
    return error_set(error, -EINVAL, "%s has %u channels, which would share one table; %s",
                     chain->name, chain->channel_count,
                     request->kind->of_fringes ? "choose the one to measure with --channel"
                                               : "give each a pipeline of its own, with `channel`");
}

/* Several channels give a table with a row for each. */
static int measure_all(const struct request *request, struct calibration *calibration,
                       struct error *error)
{
    const struct chain *chain = calibration->chain;
    size_t rows = chain->channel_count;
    struct table *table = &calibration->table;

    for (uint32_t index = 0; index < rows; index++) {
        struct chain channel = chain_of_channel(chain, index);
        struct calibration one = *calibration;

        one.chain = &channel;
        for (one.count = 0; one.count < request->recordings; one.count++)
            one.recordings[one.count] = request->gathered[one.count][index];
        if (rows > 1)
            printf("channel %u: ", channel.channels->channel);
        int result = request->kind->measure(&one, error);

        if (result < 0 || rows == 1) {
            *table = one.table;
            return result;
        }
        if (index == 0)
            *table = (struct table){arena_alloc(rows * table_doubles(&one.table), sizeof(double)),
                                    rows * one.table.count, rows, one.table.is_complex};
        memcpy(table_row(table, chain_row(&channel, rows)).values, one.table.values,
               table_doubles(&one.table) * sizeof(double));
    }
    return 0;
}

static int print_table(FILE *file, const char *path, const struct table *table, struct error *error)
{
    if (path_ends_with(path, ".npy"))
        return table_write(file, table, error);
    /* A column for each channel. With an index, the first is never taken for one. */
    for (size_t i = 0; i < table_row(table, 0).count; i++) {
        if (table->rows)
            fprintf(file, "%zu", i);
        for (size_t index = 0; index < table_rows(table); index++) {
            const double *values = table_row(table, index).values;

            fputs(table->rows ? "\t" : "", file);
            if (table->is_complex)
                fprintf(file, "(%.17g%+.17gj)", values[2 * i], values[2 * i + 1]);
            else
                fprintf(file, "%.17g", values[i]);
        }
        fputc('\n', file);
    }
    return 0;
}

static int save(struct outfile *saved, const struct table *table, struct error *error)
{
    char *bytes = NULL;
    size_t length = 0;
    FILE *file = open_memstream(&bytes, &length);
    int result = file ? print_table(file, saved->name, table, error) : 0;

    if (!file || fclose(file) != 0)
        result = error_set(error, -ENOMEM, "out of memory");
    if (result == 0)
        result = outfile_write(saved, &(struct iovec){bytes, length}, 1, error);
    free(bytes);
    return result < 0 ? result : outfile_publish_synced(saved, error);
}

static int put_in_force(struct chain *chain, const char *key, const struct table *table,
                        struct error *error)
{
    int result = settings_set_table(&chain->pipeline.base, key, "table", table, error);

    if (result < 0)
        return result;
    json_t *settings = settings_to_json(&chain->pipeline.base);
    json_t *params = json_pack("{ss s{sO}}", "name", chain->name, "settings", key,
                               json_object_get(settings, key));

    json_decref(settings);
    return control_change(chain->runtime_dir, "set", params, NULL, error);
}

static int run(struct request *request, struct chain *chain, struct calibration *calibration,
               struct error *error)
{
    /* Files are opened first, or --force would be offered for one of them. */
    int result = request->files ? 0 : outfile_refuse_existing(&request->saved, error);

    if (result == 0)
        result = chain_learn(chain, error);
    if (result == 0)
        result = choose_channels(request, calibration->method == FIT_CLOCK, chain, error);
    if (result == 0 && chain->channel_count > 1 &&
        chain->channel_count + 1 >= chain->recipe->contract.length &&
        !path_ends_with(request->saved.name, ".npy"))
        result = error_set(error, -EINVAL,
                           "text cannot tell so many channels from the samples; save a .npy");
    if (result == 0)
        result = outfile_create(&request->saved, error);
    if (result == 0)
        result = gather_all(request, calibration, error);
    if (result == 0)
        result = outfile_refuse_existing(&request->saved, error);
    if (result == 0)
        result = measure_all(request, calibration, error);
    if (result == 0)
        result = chain_confirm(chain, error);
    if (result == 0)
        result = save(&request->saved, &calibration->table, error);
    if (result < 0)
        return result;
    /* In a config, these would start a comment. */
    const char *quote = strpbrk(request->saved.path, "#;") ? "\"" : "";

    printf("%s = %s%s%s\n", request->kind->key, quote, request->saved.path, quote);
    result = put_in_force(chain, request->kind->key, &calibration->table, error);
    if (result < 0) {
        error_prefix(error, "the table is saved, but not in force");
        return result;
    }
    print_message(
        "in force until a reload or restart; to keep it, put that line under [pipeline %s]",
        chain->name);
    return 0;
}

static int read_method(const struct request *request, struct calibration *calibration,
                       struct error *error)
{
    enum fit other = request->kind->measure == calibrate_resample ? FIT_CLOCK : FIT_SAMPLE;
    const enum fit choices[] = {FIT_AUTO, FIT_MIRROR, other};

    if (!request->method)
        return 0;
    if (!request->kind->of_fringes)
        return error_set(error, -EINVAL, "--method is for resample and dispersion");
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        calibration->method = choices[i];
        if (strcmp(request->method, fit_names[choices[i]]) == 0)
            return 0;
    }
    return error_set(error, -EINVAL, "--method for %s is auto, mirror or %s, not '%s'",
                     request->kind->name, fit_names[other], request->method);
}

static int read_request(const struct args *args, bool from_files, struct request *request,
                        struct calibration *calibration, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (strcmp(args->operands[1], kinds[i].name) == 0 ||
            strcmp(args->operands[1], kinds[i].key) == 0)
            request->kind = &kinds[i];
    if (!request->kind)
        return error_set(error, -EINVAL,
                         "calibrate background, resample, dispersion or fixed-pattern, not '%s'",
                         args->operands[1]);
    if (from_files != (args->count > 2))
        return error_set(error, -EINVAL, "files go after --from, one or more");
    if (read_method(request, calibration, error) < 0)
        return -EINVAL;
    bool has_depths =
        request->kind->measure == calibrate_resample && calibration->method != FIT_CLOCK;

    if (request->channel && !request->kind->of_fringes)
        return error_set(error, -EINVAL, "--channel is for resample and dispersion");
    if (calibration->sides && calibration->method == FIT_CLOCK)
        return error_set(error, -EINVAL, "--sides is for mirrors, and not for a clock");
    if (request->recordings && (from_files || !has_depths))
        return error_set(error, -EINVAL, "--depths is for resample from live mirrors");
    if (from_files) {
        request->files = args->operands + 2;
        request->recordings = args->count - 2;
    } else if (!request->recordings) {
        request->recordings = has_depths ? DEFAULT_DEPTHS : 1;
    }
    if (request->recordings > MAX_RECORDINGS)
        return error_set(error, -EINVAL, "that is past the limit of %d recordings", MAX_RECORDINGS);
    return 0;
}

int command_calibrate(char **words, struct error *error)
{
    struct request request = {0};
    struct chain chain = {0};
    struct calibration calibration = {.chain = &chain};
    const char *path = NULL;
    bool from_files = false;
    bool force = false;
    const struct usage usage = {
        .command = "calibrate",
        .operands = "PIPELINE background|resample|dispersion|fixed-pattern [--from FILE...]",
        .about =
            "Measures a table from live frames or from files, saves it, and puts it in force.\n"
            "  background, fixed-pattern  with no sample in the beam\n"
            "  resample                   a mirror at two or more depths, or one clock fringe\n"
            "  dispersion                 a mirror, or an ordinary sample; after resample\n"
            "The last two change nothing unless the table sharpens lines that its fit did not use.",
        .min_operands = 2,
        .max_operands = MAX_OPERANDS,
        .flags =
            {
                {"save", "TABLE", "where the table goes: .npy, or else text", .text = &path},
                {"from", "FILE...", "files, in place of live frames", .on = &from_files},
                {"method", "auto|mirror|sample|clock", "what to fit (auto; never clock)",
                 .text = &request.method},
                {"channel", "N", "the input's channel that has the fringes or the clock",
                 .text = &request.channel},
                {"lines", "N", "the most lines to take from each recording",
                 .count = &request.lines},
                {"depths", "N", "live depths to ask for (2)", .count = &request.recordings},
                {"sides", "SIDES", "of zero delay: same, or such as ++- (two depths: +-)",
                 .text = &calibration.sides},
                {"force", NULL, "overwrite TABLE", .on = &force},
            },
    };
    struct args args = args_parse(&usage, words);
    int result = read_request(&args, from_files, &request, &calibration, error);

    if (result < 0)
        return result;
    if (!path || path_is_dash(path))
        return error_set(error, -EINVAL, "give --save TABLE, a file for the result");
    chain.runtime_dir = args.runtime_dir;
    chain.name = args.operands[0];
    result = outfile_plan(&request.saved, path, force, error);
    if (result == 0)
        result = run(&request, &chain, &calibration, error);
    outfile_close(&request.saved);
    chain_free(&chain);
    arena_free_all();
    return result;
}
