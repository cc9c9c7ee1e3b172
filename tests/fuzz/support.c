/* What the fuzz targets share. */
#include "tests/fuzz/support.h"

#include "daemon/config/load.h"

#include "common/steps/encode.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#define LONGEST_WINDOW 4096
#define MOST_TABLE_BYTES (512 * KIB)

#define NAMED_USER 70001
#define NAMED_GROUP 70002
#define MEMBER 70003
#define STRANGER 70004

static char folder[PATH_MAX];

void fuzz_fail(const char *file, int line, const char *condition)
{
    /* The fuzzer may have closed standard error, to be rid of the readers' remarks. */
    printf("%s:%d: does not hold: %s\n", file, line, condition);
    fflush(stdout);
    abort();
}

uint8_t bytes_take_one(struct bytes *input)
{
    if (!input->size)
        return 0;
    input->size--;
    return *input->data++;
}

struct bytes bytes_take_field(struct bytes *input)
{
    struct bytes field = {input->data, strnlen((const char *)input->data, input->size)};

    input->data += field.size;
    input->size -= field.size;
    bytes_take_one(input);
    return field;
}

FILE *bytes_open(struct bytes bytes)
{
    FILE *file = fmemopen((void *)bytes.data, bytes.size, "r");

    REQUIRE(file);
    return file;
}

void require_message(const struct error *error)
{
    REQUIRE(error->text[0] && memchr(error->text, '\0', sizeof error->text));
    for (const char *letter = error->text; *letter; letter++)
        REQUIRE((unsigned char)*letter >= ' ');
}

struct config *sample_config(void)
{
    static const char text[] =
        "[daemon]\nengine = cpu\nmemory_limit = 16777216\n"
        "[input camera]\nformat = mono12p\nsamples = 33\nlines = 4\nslots = 4\n"
        "producers = 70001\nconsumers = @70002\n"
        "[input radio]\nformat = cs16\nsamples = 16\nlines = 2\nchannels = 2\nlayout = planar\n"
        "line_stride = 256\nslots = 4\nsample_rate = 1e6\n"
        "[pipeline spectra]\ninput = camera\nslots = 4\nwait_for = recorder\n"
        "[pipeline noise]\ninput = radio\nhop = 8\naverage = 3\nslots = 4\n";
    FILE *file = bytes_open((struct bytes){(const uint8_t *)text, sizeof text - 1});
    char path[PATH_MAX];
    struct config *config;
    struct error error;

    snprintf(path, sizeof path, "%s/sigpiped.conf", private_folder());
    REQUIRE(config_load(file, path, &config, &error) == 0);
    fclose(file);
    return config;
}

const struct peer *sample_peer(uint8_t choice)
{
    static gid_t groups[] = {STRANGER, NAMED_GROUP};
    static const struct peer peers[] = {
        {.uid = 0, .groups = groups, .group_count = 1},
        {.uid = NAMED_USER, .groups = groups, .group_count = 1},
        {.uid = MEMBER, .groups = groups, .group_count = 2},
        {.uid = STRANGER, .groups = groups, .group_count = 1},
    };

    return &peers[choice % COUNT_OF(peers)];
}

bool peer_is_stranger(const struct peer *peer)
{
    return peer->uid == STRANGER;
}

static void remove_folder(void)
{
    rmdir(folder);
}

const char *private_folder(void)
{
    const char *parent = getenv("TMPDIR");

    if (!folder[0]) {
        snprintf(folder, sizeof folder, "%s/sigpipe-fuzz-XXXXXX", parent ? parent : P_tmpdir);
        REQUIRE(mkdtemp(folder) && atexit(remove_folder) == 0);
    }
    return folder;
}

int __real_encode_compile(const struct encode_settings *settings, struct encode_step *step,
                          struct compilation *c);
int __wrap_encode_compile(const struct encode_settings *settings, struct encode_step *step,
                          struct compilation *c);

/* Every step checks sizes of any length. Only short tables are then filled: long ones take seconds.
 */
int __wrap_encode_compile(const struct encode_settings *settings, struct encode_step *step,
                          struct compilation *c)
{
    int rc = __real_encode_compile(settings, step, c);

    if (rc >= 0 && (c->contract->length > LONGEST_WINDOW || c->contract->bytes > MOST_TABLE_BYTES))
        return step_refuse(c, "length", "too long to fuzz");
    return rc;
}
