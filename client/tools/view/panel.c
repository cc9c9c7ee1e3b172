/* Answers what stands beside the picture: the daemon's state, and the settings. */
#include "client/cli/control.h"
#include "client/cli/members.h"
#include "client/tools/view/request.h"
#include "common/keys/value.h"
#include "common/settings/keys.h"
#include "common/settings/settings.h"
#include "common/tables/table_file.h"

#include <errno.h>
#include <stdlib.h>

/* Takes over `answer`. */
static int write_json(json_t *answer, FILE *body, struct error *error)
{
    int failed = json_dumpf(answer, body, JSON_COMPACT);

    json_decref(answer);
    return failed ? error_set(error, -ENOMEM, "out of memory") : 0;
}

int answer_state(const struct request *request, FILE *body, struct error *error)
{
    json_t *state = NULL;
    int result = control_ask_state(request->viewer->runtime_dir, &state, error);

    if (result < 0)
        return result;
    json_object_set_new(state, "recording", recording_state(&request->viewer->recording));
    return write_json(state, body, error);
}

int answer_record(const struct request *request, FILE *body, struct error *error)
{
    struct recording *recording = &request->viewer->recording;
    int result = recording_start(recording, request_text(request, "stream"), error);

    return result < 0 ? result : write_json(recording_state(recording), body, error);
}

int answer_stop(const struct request *request, FILE *body, struct error *error)
{
    recording_stop(&request->viewer->recording);
    return write_json(recording_state(&request->viewer->recording), body, error);
}

static void drop_tables(const json_t *stream)
{
    const char *name;
    json_t *value;

    json_object_foreach (json_object_get(stream, "settings"), name, value)
        json_object_clear(value);
}

/* A stream's description without its tables, by which the page finds what goes with a picture. */
int answer_outline(const struct request *request, FILE *body, struct error *error)
{
    json_t *description = NULL;
    int result = control_describe(request->viewer->runtime_dir, request_text(request, "stream"),
                                  &description, error);

    drop_tables(description);
    FOR_EACH_ITEM (source, json_object_get(description, "input"), "lineage")
        drop_tables(source);
    return result < 0 ? result : write_json(description, body, error);
}

/* Gives the descriptions of the streams that lead to this one, from the input on, and its own. */
static int describe_chain(const struct request *request, json_t *chain, struct error *error)
{
    const char *name = request_text(request, "stream");
    int result = 0;

    do {
        json_t *description = NULL;

        result = control_describe(request->viewer->runtime_dir, name, &description, error);
        name = member_text(json_object_get(description, "input"), "name");
        if (result == 0 && json_array_insert_new(chain, 0, description) < 0)
            result = error_set(error, -ENOMEM, "out of memory");
    } while (result == 0 && *name);
    return result;
}

static json_t *syntax_of(const struct key *key)
{
    char syntax[ERROR_TEXT_BYTES] = "";
    FILE *file = fmemopen(syntax, sizeof syntax - 1, "w");

    if (!file)
        return NULL;
    key_print_syntax(key, ", ", file);
    fclose(file);
    return json_string(syntax);
}

/* Left out are bare numbers, which have no name, and tables: the daemon opens no client's file. */
static json_t *choices_of(const struct key *key)
{
    json_t *names = json_array();

    for (const struct choice *choice = key->choices; choice && choice->name; choice++)
        if (!choice_takes_table(choice) && !choice->is_bare)
            json_array_append_new(
                names,
                json_sprintf("%s%s", choice->name, choice->argument == ARGUMENT_NONE ? "" : ":"));
    return names;
}

static json_t *describe_key(const struct key *key, const struct settings *settings)
{
    union value value = value_get(key, settings);
    bool is_table = value_is_table(key, &value);
    char *text = is_table ? NULL : value_to_text(key, &value);
    json_t *row = json_pack(
        "{ss ss ss so so sb ss? ss? sI ss?}", "name", key->name, "group",
        key_group_title(key->group), "help", key->help, "syntax", syntax_of(key), "choices",
        choices_of(key), "only_choices", key->type == VALUE_CHOICE, "default", key->preset, "value",
        text, "table_entries", (json_int_t)(is_table ? value.method.numbers.count : 0),
        "table_form", is_table ? key->choices[value.method.kind].name : NULL);

    free(text);
    return row;
}

static int add_section(json_t *sections, const json_t *description, struct error *error)
{
    union stream_section section;
    json_t *rows = json_array();
    int result = section_read(&section, description, error);

    for (const struct key *key = keys; result == 0 && key < keys + key_count; key++)
        if (key_is_in(key, section.base.section))
            json_array_append_new(rows, describe_key(key, &section.base));
    json_array_append_new(sections,
                          json_pack("{ss ss so}", "name", member_text(description, "name"), "kind",
                                    member_text(description, "kind"), "keys", rows));
    settings_free(&section.base);
    return result;
}

int answer_settings(const struct request *request, FILE *body, struct error *error)
{
    json_t *chain = json_array();
    json_t *sections = json_array();
    int result = describe_chain(request, chain, error);

    for (size_t i = 0; result == 0 && i < json_array_size(chain); i++)
        result = add_section(sections, json_array_get(chain, i), error);
    if (result == 0)
        result = write_json(json_incref(sections), body, error);
    json_decref(sections);
    json_decref(chain);
    return result;
}

int answer_config(const struct request *request, FILE *body, struct error *error)
{
    json_t *chain = json_array();
    int result = describe_chain(request, chain, error);

    for (size_t i = 0; result == 0 && i < json_array_size(chain); i++) {
        fputs(i ? "\n" : "", body);
        result = section_print(json_array_get(chain, i), false, body, error);
    }
    json_decref(chain);
    return result;
}

/* The table in force as a .npy file, for the config text to name. */
int answer_table(const struct request *request, FILE *body, struct error *error)
{
    union stream_section section;
    const struct key *key;
    json_t *description = NULL;
    int result = control_describe(request->viewer->runtime_dir, request_text(request, "stream"),
                                  &description, error);

    if (result < 0)
        return result;
    result = section_read(&section, description, error);
    if (result == 0 &&
        key_lookup(section.base.section, request_text(request, "key"), &key, error) < 0)
        result = -EINVAL;
    if (result == 0) {
        union value value = value_get(key, &section.base);

        result = value_is_table(key, &value)
                     ? table_write(body, &value.method.numbers, error)
                     : error_set(error, -EINVAL, "%s is not a table", key->name);
    }
    settings_free(&section.base);
    json_decref(description);
    return result;
}

/* The daemon checks the settings, and this process's right to change them. */
int answer_set(const struct request *request, FILE *body, struct error *error)
{
    json_t *params = json_loadb(request->body, request->body_bytes, JSON_REJECT_DUPLICATES, NULL);
    json_t *answer = NULL;

    if (!json_is_object(params)) {
        json_decref(params);
        return error_set(error, -EINVAL, "set takes a JSON object with `name` and `settings`");
    }
    int result = control_change(request->viewer->runtime_dir, "set", params, &answer, error);

    return result < 0 ? result : write_json(answer, body, error);
}
