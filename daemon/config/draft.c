/* Gathers the sections of the config file and its drop-ins. */
#include "daemon/config/draft.h"

#include "common/text/spelling.h"
#include "common/text/text_file.h"
#include "daemon/config/syntax.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define LIMIT_CONFIG_BYTES (64 * MIB) /* of one file */
#define DROP_IN_DIRECTORY "conf.d"
#define SECTIONS_IN_WORDS "[daemon], [input NAME] and [pipeline NAME]"

struct draft *draft_new(void)
{
    struct draft *draft = calloc(1, sizeof *draft);

    if (draft)
        daemon_settings_init(&draft->daemon.daemon);
    return draft;
}

static void section_free(struct draft_section *section)
{
    settings_free(&section->base);
    free(section->origin);
    free(section->title.origin);
    for (size_t i = 0; i < MOST_KEYS; i++)
        free(section->keys[i].origin);
}

void draft_free(struct draft *draft)
{
    if (!draft)
        return;
    section_free(&draft->daemon);
    for (uint32_t i = 0; i < draft->stream_count; i++)
        section_free(&draft->streams[i]);
    free(draft);
}

const char *draft_origin(const struct draft_section *section, const char *key)
{
    const char *origin = section->keys[key_find(key) - keys].origin;

    return origin ? origin : section->origin;
}

static int note_place(const struct draft *draft, struct place *place, const char *origin,
                      struct error *error)
{
    free(place->origin);
    *place = (struct place){strdup(origin), draft->file};
    return place->origin ? 0 : error_set(error, -ENOMEM, "out of memory");
}

static int parse_kind(struct text word, enum section *kind, struct error *error)
{
    char typed[NAME_BYTES];
    struct spelling spelling = {.typed = typed};

    snprintf(typed, sizeof typed, "%.*s", TEXT_QUOTED(word));
    for (*kind = SECTION_DAEMON; *kind <= SECTION_PIPELINE; ++*kind) {
        if (strcmp(typed, section_name(*kind)) == 0)
            return 0;
        spelling_offer(&spelling, section_name(*kind));
    }
    return error_set(
        error, -EINVAL,
        "'%s' is no kind of section; the nearest is '%s'. There are " SECTIONS_IN_WORDS, typed,
        spelling.nearest);
}

int draft_add_stream(struct draft *draft, enum section kind, const char *name, const char *origin,
                     struct error *error)
{
    struct draft_section *section;

    if (draft->stream_count == LIMIT_STREAMS)
        return error_set(error, -EINVAL,
                         "'%s' is over the limit of %d streams, inputs and pipelines together",
                         name, LIMIT_STREAMS);
    section = draft->open = &draft->streams[draft->stream_count++];
    snprintf(section->name, sizeof section->name, "%s", name);
    if (kind == SECTION_INPUT)
        input_settings_init(&section->input);
    else
        pipeline_settings_init(&section->pipeline);
    section->origin = strdup(origin);
    return section->origin ? 0 : error_set(error, -ENOMEM, "out of memory");
}

static int open_stream(struct draft *draft, enum section kind, const char *name, const char *origin,
                       struct error *error)
{
    if (!*name)
        return error_set(error, -EINVAL, "the section needs a name: [%s NAME]", section_name(kind));
    if (name_check(name, error) < 0)
        return -EINVAL;
    for (uint32_t i = 0; i < draft->stream_count; i++) {
        draft->open = &draft->streams[i];
        if (strcmp(draft->open->name, name) != 0)
            continue;
        if (draft->open->base.section == kind)
            return 0;
        return error_set(error, -EINVAL,
                         "'%s' already names the %s at %s; each stream needs a name of its own",
                         name, section_name(draft->open->base.section), draft->open->origin);
    }
    return draft_add_stream(draft, kind, name, origin, error);
}

static int open_section(struct draft *draft, const char *title, const char *origin,
                        struct error *error)
{
    struct text rest = text_of(title);
    struct text word = text_take(&rest, " \t");
    const char *name = text_trim(rest).start;
    enum section kind;
    int result = parse_kind(word, &kind, error);

    if (result < 0)
        return result;
    draft->open = &draft->daemon;
    if (kind != SECTION_DAEMON)
        result = open_stream(draft, kind, name, origin, error);
    else if (*name)
        result = error_set(error, -EINVAL, "[daemon] takes no name");
    if (result < 0)
        return result;
    if (draft->open->title.file == draft->file)
        return error_set(error, -EINVAL, "[%s] is in this file twice, first at %s; join the two%s",
                         title, draft->open->title.origin, *name ? ", or rename one" : "");
    return note_place(draft, &draft->open->title, origin, error);
}

static int set_key(struct draft *draft, const char *name, const char *value, const char *origin,
                   struct error *error)
{
    const struct key *key;
    struct place *place;
    int result;

    if (!draft->open)
        return error_set(error, -EINVAL,
                         "'%s' comes before any section; put it under one of " SECTIONS_IN_WORDS,
                         name);
    if (key_lookup(draft->open->base.section, name, &key, error) < 0)
        return -EINVAL;
    place = &draft->open->keys[key - keys];
    if (place->file == draft->file)
        return error_set(error, -EINVAL, "'%s' is set twice in this section, first at %s; keep one",
                         name, place->origin);
    result = settings_set(&draft->open->base, name, value, draft->directory, error);
    return result < 0 ? result : note_place(draft, place, origin, error);
}

static int read_line(struct draft *draft, struct text text, const char *origin, struct error *error)
{
    struct config_line line;
    int result = config_line_parse(text, &line, error);

    if (result < 0 || line.kind == LINE_BLANK)
        return result;
    char *string = strndup(line.text.start, text_length(line.text));

    if (!string)
        return error_set(error, -ENOMEM, "out of memory");
    result = line.kind == LINE_TITLE ? open_section(draft, string, origin, error)
                                     : set_key(draft, line.key, string, origin, error);
    free(string);
    return result;
}

/* Adds a file's sections, and lets its keys override those of earlier files. */
static int read_file(struct draft *draft, FILE *file, const char *path, struct error *error)
{
    char origin[PATH_MAX + NUMBER_TEXT_BYTES];
    char directory[PATH_MAX];
    struct text_file text;
    int result = text_file_read(file, LIMIT_CONFIG_BYTES, &text, error);
    struct text rest = text.text;

    snprintf(origin, sizeof origin, "%s", path);
    snprintf(directory, sizeof directory, "%s", path);
    draft->file++;
    draft->directory = dirname(directory);
    draft->open = NULL;
    for (size_t number = 1; result == 0 && !text_is_empty(rest); number++) {
        snprintf(origin, sizeof origin, "%s:%zu", path, number);
        result = read_line(draft, text_take_line(&rest), origin, error);
    }
    if (result < 0)
        error_prefix(error, "%s", origin);
    draft->directory = NULL;
    text_file_free(&text);
    return result;
}

static int is_drop_in(const struct dirent *entry)
{
    return fnmatch("*.conf", entry->d_name, FNM_PERIOD) == 0;
}

/* By bytes, so that the order does not depend on the locale. */
static int by_name(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

static int read_drop_in(struct draft *draft, const char *directory, const char *name,
                        struct error *error)
{
    char *path;
    FILE *file;
    int result;

    if (asprintf(&path, "%s/%s", directory, name) < 0)
        return error_set(error, -ENOMEM, "out of memory");
    file = fopen(path, "re");
    if (file) {
        result = read_file(draft, file, path, error);
        fclose(file);
    } else {
        result = error_from_errno(error, "%s: cannot open the config file", path);
    }
    free(path);
    return result;
}

static int read_directory(struct draft *draft, const char *directory, struct error *error)
{
    struct dirent **entries;
    int count = scandir(directory, &entries, is_drop_in, by_name);
    int result = 0;

    if (count < 0)
        return errno == ENOENT ? 0 : error_from_errno(error, "%s: cannot list it", directory);
    for (int i = 0; i < count; i++) {
        if (result == 0)
            result = read_drop_in(draft, directory, entries[i]->d_name, error);
        free(entries[i]);
    }
    free((void *)entries);
    return result;
}

int draft_read(struct draft *draft, FILE *file, const char *path, struct error *error)
{
    const char *slash = strrchr(path, '/');
    char drop_ins[PATH_MAX + sizeof DROP_IN_DIRECTORY];
    int result = read_file(draft, file, path, error);

    snprintf(drop_ins, sizeof drop_ins, "%.*s" DROP_IN_DIRECTORY,
             slash ? (int)(slash + 1 - path) : 0, path);
    return result < 0 ? result : read_directory(draft, drop_ins, error);
}
