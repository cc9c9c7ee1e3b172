/* Fuzzes a client's hello. An input is a byte that picks the peer, then the message. */
#include "tests/fuzz/support.h"

#include "daemon/clients/attach.h"

static struct config *config;
static struct access *rights;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    struct error error;

    (void)argc, (void)argv;
    config = sample_config();
    REQUIRE(access_create(&rights, config, &error) == 0);
    return 0;
}

static void require_shown_safely(const char *text, size_t bytes)
{
    REQUIRE(memchr(text, '\0', bytes));
    for (; *text; text++)
        REQUIRE(*text >= ' ' && *text <= '~');
}

/* A producer that got in with another geometry would have its bytes read as something else. */
static void require_same_geometry(const struct wire_hello *hello, const struct geometry *geometry)
{
    struct format format;
    struct error error;

    REQUIRE(format_parse(hello->format, &format, &error) == 0);
    REQUIRE(format_equal(format, geometry->format));
    REQUIRE(hello->samples == geometry->samples && hello->channels == geometry->channels);
    REQUIRE(hello->lines <= geometry->lines);
    REQUIRE(geometry->channels == 1 || hello->planar == geometry->planar);
    if (hello->line_stride)
        REQUIRE((unsigned __int128)hello->line_stride * 8 == geometry->line_bits);
    else
        REQUIRE((uint64_t)hello->samples * hello->channels * format_sample_bits(format) ==
                geometry->line_bits);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes input = {data, size};
    const struct peer *peer = sample_peer(bytes_take_one(&input));
    struct wire_hello hello = {0};
    struct error refusal = {""};

    memcpy(&hello, input.data, min_u64(input.size, sizeof hello));
    int index = handshake_check(&hello, input.size, config, rights, peer, &refusal);

    if (index < 0) {
        require_message(&refusal);
        return 0;
    }
    REQUIRE((uint32_t)index < config->stream_count && input.size == sizeof hello);
    const struct config_stream *stream = &config->streams[index];

    REQUIRE(!peer_is_stranger(peer) && hello.role <= ROLE_LATEST);
    require_shown_safely(hello.name, sizeof hello.name);
    REQUIRE(strcmp(hello.stream, stream->name) == 0);
    if (hello.role == ROLE_PRODUCER) {
        REQUIRE(!stream->contract && hello.position.sequence <= SEQUENCE_LIMIT);
        require_same_geometry(&hello, &stream->geometry);
    }
    return 0;
}
