/* What the tests of the readers share. */
#include "tests/unit/ctl/support.h"

#include <check.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define FRAME_LINES 3

void content_add(struct content *content, const void *bytes, size_t size)
{
    ck_assert_uint_le(content->size + size, sizeof content->bytes);
    memcpy(content->bytes + content->size, bytes, size);
    content->size += size;
}

struct memory_file memory_file_of(const struct content *content)
{
    struct memory_file file = {.fd = memfd_create("test", MFD_CLOEXEC)};

    ck_assert_int_eq(write(file.fd, content->bytes, content->size), content->size);
    snprintf(file.path, sizeof file.path, "/proc/self/fd/%d", file.fd);
    return file;
}

static int set_count(struct input_settings *input, const char *key, uint32_t value,
                     uint32_t otherwise, struct error *error)
{
    char text[sizeof "4294967295"];

    snprintf(text, sizeof text, "%u", value ? value : otherwise);
    return settings_set(&input->base, key, text, NULL, error);
}

static int adopt(struct input_settings *input, const struct metadata *metadata, uint32_t samples,
                 struct error *error)
{
    if (settings_set(&input->base, "format", format_name(metadata->format), NULL, error) < 0 ||
        set_count(input, "samples", metadata->samples, samples, error) < 0 ||
        set_count(input, "lines", metadata->frame_lines, FRAME_LINES, error) < 0)
        return -EINVAL;
    return set_count(input, "channels", metadata->channels, 1, error);
}

static int read_frames(struct source *source, const struct input_settings *input,
                       struct content *out, struct error *error)
{
    struct geometry geometry;
    struct frame_entry entry;
    const char *key = NULL;
    int result = input_geometry(input, &geometry, &key, error);

    if (result < 0)
        return result;
    if (geometry_bytes(&geometry, geometry.lines) > MIB)
        return error_set(error, -EFBIG, "too large for this test");
    /* Of just the size of a slot, so that a sanitizer sees any write past it. */
    void *slot = malloc(geometry_bytes(&geometry, geometry.lines));

    while ((result = source_read(source, slot, &entry, error)) > 0)
        content_add(out, slot, geometry_bytes(&geometry, entry.lines));
    free(slot);
    return result;
}

int read_whole(const struct content *content, uint32_t samples, struct content *out,
               struct error *error)
{
    struct memory_file file = memory_file_of(content);
    struct source *source = NULL;
    struct input_settings input;
    struct extent extent;

    out->size = 0;
    input_settings_init(&input);
    const char *path = file.path;
    int result = source_open(&path, 1, &(struct source_request){.input = &input}, &source, error);

    if (result == 0)
        result = adopt(&input, source_metadata(source), samples, error);
    if (result == 0)
        result = source_fit(source, &(struct destination){.input = &input}, &extent, error);
    if (result == 0)
        result = read_frames(source, &input, out, error);
    source_close(source);
    settings_free(&input.base);
    close(file.fd);
    return result;
}

uint32_t next_random(uint32_t *state)
{
    *state = *state * 1664525 + 1013904223;
    return *state >> 8;
}
