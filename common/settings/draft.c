/* Gathers the sections of the config file and its drop-ins. */
#include "common/settings/draft.h"

#include "common/text/spelling.h"
#include "common/text/text_file.h"

#include <ctype.h>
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

/* A comment starts at a ';' or '#' that begins a word or follows a ']', outside quotes. */
static struct text without_comment(struct text line)
{
    bool quoted = false;

    for (const char *at = line.start; at < line.end; at++) {
        quoted ^= *at == '"';
        if (!quoted && (*at == ';' || *at == '#') &&
            (at == line.start || isspace((unsigned char)at[-1]) ||
             (*line.start == '[' && at[-1] == ']')))
            return text_trim((struct text){line.start, at});
    }
    return line;
}

/* Leaves `text` as what stands between the brackets. */
static int take_title(struct text *text, struct error *error)
{
    if (text->end[-1] != ']')
        return error_set(error, -EINVAL,
                         "'%.*s' does not end with ']'; a section's title has a line to itself",
                         TEXT_QUOTED(*text));
    *text = text_trim((struct text){text->start + 1, text->end - 1});
    return 0;
}

/* Leaves `text` as the value. `key` is longer than any that is valid. */
static int take_key(struct text *text, char key[TEXT_QUOTED_BYTES + 1], struct error *error)
{
    if (!text_find(*text, "=:"))
        return error_set(error, -EINVAL, "'%.*s' is not 'key = value', a [section] or a # comment",
                         TEXT_QUOTED(*text));
    struct text name = text_trim(text_take(text, "=:"));

    snprintf(key, TEXT_QUOTED_BYTES + 1, "%.*s", TEXT_QUOTED(name));
    *text = text_trim(*text);
    if (!text_skip(text, "\""))
        return 0;
    if (text_is_empty(*text) || text->end[-1] != '"')
        return error_set(error, -EINVAL,
                         "%s: the value starts with a quote and does not end with one", key);
    text->end--;
    return 0;
}

static int read_line(struct draft *draft, struct text line, const char *origin, struct error *error)
{
    text_skip(&line, BYTE_ORDER_MARK); /* files that were joined have one wherever each began */
    struct text text = without_comment(text_trim(line));
    char key[TEXT_QUOTED_BYTES + 1];

    if (text_is_empty(text))
        return 0;
    bool is_title = *text.start == '[';

    if ((is_title ? take_title(&text, error) : take_key(&text, key, error)) < 0)
        return -EINVAL;
    char *string = strndup(text.start, text_length(text));

    if (!string)
        return error_set(error, -ENOMEM, "out of memory");
    int result = is_title ? open_section(draft, string, origin, error)
                          : set_key(draft, key, string, origin, error);

    free(string);
    return result;
}

/* Adds a file's sections, and lets its keys override those of earlier files. */
static int read_file(struct draft *draft, FILE *given, const char *path, struct error *error)
{
    FILE *file = given ? given : fopen(path, "re");

    if (!file)
        return error_from_errno(error, "%s: cannot open the config file", path);
    char origin[PATH_MAX + NUMBER_TEXT_BYTES];
    char directory[PATH_MAX];
    struct text_file text;
    int result = text_file_read(file, LIMIT_CONFIG_BYTES, &text, error);
    struct text rest = text.text;

    if (!given)
        fclose(file);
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

int draft_read(struct draft *draft, FILE *file, const char *path, struct error *error)
{
    const char *slash = strrchr(path, '/');
    char directory[PATH_MAX + sizeof DROP_IN_DIRECTORY];
    struct dirent **entries;
    int result = read_file(draft, file, path, error);

    if (result < 0)
        return result;
    snprintf(directory, sizeof directory, "%.*s" DROP_IN_DIRECTORY,
             slash ? (int)(slash + 1 - path) : 0, path);
    /* The daemon sets no locale, so the order is that of the names' bytes. */
    int count = scandir(directory, &entries, is_drop_in, alphasort);

    if (count < 0)
        return errno == ENOENT ? 0 : error_from_errno(error, "%s: cannot list it", directory);
    for (int i = 0; i < count; i++) {
        char drop_in[sizeof directory + NAME_MAX + 1];

        snprintf(drop_in, sizeof drop_in, "%s/%s", directory, entries[i]->d_name);
        if (result == 0)
            result = read_file(draft, NULL, drop_in, error);
        free(entries[i]);
    }
    free((void *)entries);
    return result;
}

/* The stream that a pipeline's key `input` names; or NULL. */
static const struct draft_section *
find_source(const struct draft *draft, const struct draft_section *pipeline, struct error *error)
{
    const char *name = pipeline->pipeline.input;
    struct spelling spelling = {.typed = name};

    if (!*name)
        return error_set(error, NULL, "'input' is missing: give the name of an [input NAME]");
    for (const struct draft_section *each = draft->streams;
         each < draft->streams + draft->stream_count; each++) {
        if (strcmp(each->name, name) == 0)
            return each;
        if (each != pipeline)
            spelling_offer(&spelling, each->name);
    }
    if (!spelling.nearest)
        return error_set(error, NULL, "there is no input '%s'; add [input %s]", name, name);
    return error_set(error, NULL, "there is no input '%s'; the nearest is '%s'", name,
                     spelling.nearest);
}

/* Each reads the next, and the last reads the first. */
static int refuse_circle(const struct draft_section *const *circle, uint32_t count,
                         struct error *error)
{
    error_format(error, "pipelines cannot read each other in a circle: %s", circle[0]->name);
    for (uint32_t i = 0; i < count; i++)
        error_format(error, "%s%s reads %s", error->text, i ? ", which" : "",
                     circle[i]->pipeline.input);
    return draft_blame(circle[0], "input", error);
}

int draft_lineage(const struct draft *draft, const struct draft_section *pipeline,
                  const struct draft_section *lineage[LIMIT_STREAMS], struct error *error)
{
    const struct draft_section *upwards[LIMIT_STREAMS] = {pipeline};
    uint32_t count = 1;

    for (; upwards[count - 1]->base.section == SECTION_PIPELINE; count++) {
        const struct draft_section *source = find_source(draft, upwards[count - 1], error);

        if (!source)
            return draft_blame(upwards[count - 1], "input", error);
        for (uint32_t i = 0; i < count; i++)
            if (upwards[i] == source)
                return refuse_circle(upwards + i, count - i, error);
        upwards[count] = source;
    }
    for (uint32_t i = 0; i < count; i++)
        lineage[i] = upwards[count - 1 - i];
    return (int)count;
}

int draft_blame(const struct draft_section *section, const char *key, struct error *error)
{
    const char *origin = section->keys[key_find(key) - keys].origin;

    error_prefix(error, "%s: [%s %s]", origin ? origin : section->origin,
                 section_name(section->base.section), section->name);
    return -EINVAL;
}
