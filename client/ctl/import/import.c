/* The command `import`: writes a config, and its tables, from OCTproZ's settings. */
#include "client/cli/args.h"
#include "client/cli/messages.h"
#include "client/cli/paths.h"
#include "client/ctl/commands.h"
#include "client/ctl/import/octproz.h"
#include "client/files/write/outfile.h"
#include "common/recipe/compile.h"
#include "common/tables/table_file.h"

#include <ctype.h>

#define INPUT_NAME "camera"
#define PIPELINE_NAME "bscan"
#define CONFIG_SUFFIX ".conf"

/* A file that is made in memory, so that none is written unless all can be. */
struct product {
    char path[PATH_MAX];
    struct outfile outfile;
    FILE *file;
    char *bytes;
    size_t length;
};

struct import {
    const char *source;
    const char *config_path;
    bool force;
    struct conversion conversion;
    char *notes;
    size_t notes_length;
    struct product products[3]; /* the config, and then its tables */
    size_t count;
};

static int begin_product(struct import *import, size_t stem, const char *suffix, FILE **file,
                         struct error *error)
{
    struct product *product = &import->products[import->count];
    struct stat source, status;
    int result = path_join(product->path, import->config_path, stem, suffix, error);

    if (result < 0)
        return result;
    import->count++;
    result = outfile_plan(&product->outfile, product->path, import->force, error);
    if (result < 0)
        return result;
    if (stat(product->path, &status) == 0 && stat(import->source, &source) == 0 &&
        is_same_file(&status, &source))
        return error_set(error, -EINVAL, "%s is the input, which is never overwritten",
                         product->path);
    *file = product->file = open_memstream(&product->bytes, &product->length);
    if (!*file)
        return error_set(error, -ENOMEM, "out of memory");
    return outfile_refuse_existing(&product->outfile, error);
}

/* For oct.conf it goes to oct.KEY.npy. */
static int add_table(struct import *import, const char *key, const struct table *table,
                     FILE *config, struct error *error)
{
    const char *path = import->config_path;
    size_t stem = strlen(path) - (path_ends_with(path, CONFIG_SUFFIX) ? strlen(CONFIG_SUFFIX) : 0);
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    char suffix[NAME_BYTES];
    FILE *file = NULL;

    if (!table->count)
        return 0;
    for (const char *at = name; *at; at++)
        if (*at == '"' || iscntrl((unsigned char)*at))
            return error_set(error, -EINVAL,
                             "a config cannot name a table with a quote or a control character; "
                             "give it a plainer name");
    snprintf(suffix, sizeof suffix, ".%s.npy", key);
    fprintf(config, "%s = \"./%.*s%s\"\n", key, (int)(path + stem - name), name, suffix);
    int result =
        settings_set_table(&import->conversion.pipeline.base, key, CHOICE_TABLE, table, error);

    if (result == 0)
        result = begin_product(import, stem, suffix, &file, error);
    return result < 0 ? result : table_write(file, table, error);
}

static void print_notes(const struct import *import, const char *prefix, FILE *file)
{
    for (struct text rest = text_of(import->notes); !text_is_empty(rest);) {
        struct text line = text_take_line(&rest);

        fprintf(file, "%s%.*s\n", prefix, (int)text_length(line), line.start);
    }
}

static int compose(struct import *import, struct error *error)
{
    struct conversion *conversion = &import->conversion;
    FILE *config = NULL;
    int result = begin_product(import, strlen(import->config_path), "", &config, error);

    if (result < 0)
        return result;
    fputs("# From OCTproZ's settings.\n", config);
    print_notes(import, "# ", config);
    fputc('\n', config);
    result = settings_set(&conversion->pipeline.base, "input", INPUT_NAME, NULL, error);
    if (result == 0)
        result = settings_write(&conversion->input.base, INPUT_NAME, NULL, config, error);
    if (result == 0)
        result = settings_write(&conversion->pipeline.base, PIPELINE_NAME, NULL, config, error);
    fseek(config, -1, SEEK_CUR); /* over the empty line that ends a section */
    if (result == 0)
        result = add_table(import, "resample", &conversion->positions, config, error);
    return result < 0 ? result : add_table(import, "window", &conversion->window, config, error);
}

static int check(const struct import *import, struct error *error)
{
    struct recipe *recipe;
    const char *key;
    int result = recipe_compile(&import->conversion.input, &import->conversion.pipeline, &recipe,
                                &key, error);

    free(recipe);
    if (result < 0)
        error_prefix(error, "%s: these settings make no pipeline", import->source);
    return result;
}

/* The config comes last, so that it never names a table that is not there. */
static int publish(struct import *import, struct error *error)
{
    int result = 0;

    for (size_t i = 0; result == 0 && i < import->count; i++) {
        struct product *product = &import->products[i];

        if (fflush(product->file) != 0 || ferror(product->file))
            return error_set(error, -ENOMEM, "out of memory");
        result = outfile_create(&product->outfile, error);
        if (result == 0)
            result = outfile_write(&product->outfile,
                                   &(struct iovec){product->bytes, product->length}, 1, error);
    }
    for (size_t i = import->count; result == 0 && i-- > 0;) {
        result = outfile_publish_synced(&import->products[i].outfile, error);
        if (result == 0)
            print_message("wrote %s", import->products[i].path);
    }
    return result;
}

static int run(struct import *import, struct error *error)
{
    struct conversion *conversion = &import->conversion;

    if (path_is_dash(import->config_path))
        return error_set(error, -EINVAL, "name a file for the config, since tables go beside it");
    conversion->notes = open_memstream(&import->notes, &import->notes_length);
    if (!conversion->notes)
        return error_set(error, -ENOMEM, "out of memory");
    int result = octproz_convert(import->source, conversion, error);

    if (fclose(conversion->notes) != 0)
        return error_set(error, -ENOMEM, "out of memory");
    if (result < 0)
        error_prefix(error, "%s", import->source);
    if (result == 0)
        result = compose(import, error);
    if (result == 0)
        result = check(import, error);
    if (result == 0)
        result = publish(import, error);
    if (result == 0)
        print_notes(import, "", stdout);
    return result;
}

int command_import(char **words, struct error *error)
{
    struct import import = {0};
    struct conversion *conversion = &import.conversion;
    const struct usage usage = {
        .command = "import",
        .operands = "SETTINGS CONFIG",
        .about =
            "Turns OCTproZ's settings.ini into a config, with its tables beside it, and lists\n"
            "what differs or could not be carried over. It needs no running daemon.\n"
            "The sizes are those of OCTproZ's active system, unless flags give them.",
        .min_operands = 2,
        .max_operands = 2,
        .flags =
            {
                {"samples", "N", "in a raw A-scan", .count = &conversion->samples},
                {"lines", "N", "A-scans in a B-scan", .count = &conversion->lines},
                {"bit-depth", "N", "of a sample", .count = &conversion->bit_depth},
                {"force", NULL, "replace a config and tables that exist", .on = &import.force},
            },
    };
    struct args args = args_parse(&usage, words);

    import.source = args.operands[0];
    import.config_path = args.operands[1];
    input_settings_init(&conversion->input);
    pipeline_settings_init(&conversion->pipeline);
    int result = run(&import, error);

    for (struct product *product = import.products; product < import.products + import.count;
         product++) {
        outfile_close(&product->outfile);
        if (product->file)
            fclose(product->file);
        free(product->bytes);
    }
    free(import.notes);
    table_free(&conversion->window);
    table_free(&conversion->positions);
    settings_free(&conversion->input.base);
    settings_free(&conversion->pipeline.base);
    return result;
}
