/* Judges a client's hello against the config. */
#include "daemon/clients/handshake.h"

#define MISMATCH(field, conversion)                                                                \
    field " differs: the producer has " conversion ", and input %s has " conversion

static int check_format(const struct wire_hello *hello, const struct config_stream *input,
                        struct error *refusal)
{
    struct format format;

    if (format_parse(hello->format, &format, refusal) < 0) {
        error_prefix(refusal, "the producer's format");
        return -EINVAL;
    }
    if (!format_equal(format, input->geometry.format))
        return error_set(refusal, -EINVAL, MISMATCH("format", "%s"), format_name(format),
                         input->name, format_name(input->geometry.format));
    return 0;
}

static int check_shape(const struct wire_hello *hello, const struct config_stream *input,
                       struct error *refusal)
{
    const struct geometry *geometry = &input->geometry;
    uint64_t unpadded_bits =
        (uint64_t)geometry->samples * geometry->channels * format_sample_bits(geometry->format);
    uint64_t line_bits = hello->line_stride ? hello->line_stride * 8 : unpadded_bits;

    if (hello->samples != geometry->samples)
        return error_set(refusal, -EINVAL, MISMATCH("samples", "%u"), hello->samples, input->name,
                         geometry->samples);
    if (hello->lines > geometry->lines)
        return error_set(refusal, -EINVAL, MISMATCH("lines", "%u") " at most", hello->lines,
                         input->name, geometry->lines);
    if (hello->channels != geometry->channels)
        return error_set(refusal, -EINVAL, MISMATCH("channels", "%u"), hello->channels, input->name,
                         geometry->channels);
    if (geometry->channels > 1 && hello->planar != geometry->planar)
        return error_set(refusal, -EINVAL, MISMATCH("layout", "%s"),
                         geometry->planar ? "interleaved" : "planar", input->name,
                         geometry->planar ? "planar" : "interleaved");
    if (hello->line_stride > LIMIT_FRAME_BYTES || line_bits != geometry->line_bits)
        return error_set(refusal, -EINVAL, MISMATCH("line_stride", "%.10g bytes"),
                         (double)line_bits / 8, input->name, (double)geometry->line_bits / 8);
    return 0;
}

static int check_producer(const struct wire_hello *hello, const struct config_stream *stream,
                          struct error *refusal)
{
    if (stream->recipe)
        return error_set(refusal, -ENOENT, "%s is a pipeline, not an input; its input is %s",
                         stream->name, stream->pipeline.input);
    int rc = check_format(hello, stream, refusal);

    return rc < 0 ? rc : check_shape(hello, stream, refusal);
}

static int check_envelope(struct wire_hello *hello, size_t length, struct error *refusal)
{
    if (length < offsetof(struct wire_hello, role) || hello->magic != WIRE_MAGIC)
        return error_set(refusal, -EPROTO, "this socket is for libsigpipe");
    if (hello->version != WIRE_VERSION)
        return error_set(refusal, -EPROTO,
                         "the library speaks protocol %u and the daemon %d; install matching "
                         "versions",
                         hello->version, WIRE_VERSION);
    if (length != sizeof *hello || hello->role > ROLE_LATEST ||
        (hello->role == ROLE_PRODUCER && hello->position.sequence > SEQUENCE_LIMIT))
        return error_set(refusal, -EPROTO, "the hello is malformed");
    hello->stream[sizeof hello->stream - 1] = '\0';
    hello->format[sizeof hello->format - 1] = '\0';
    hello->name[sizeof hello->name - 1] = '\0';
    return 0;
}

int handshake_check(struct wire_hello *hello, size_t length, const struct config *config,
                    const struct access *access, const struct peer *peer, struct error *refusal)
{
    int rc = check_envelope(hello, length, refusal);

    if (rc < 0)
        return rc;
    text_make_ascii(hello->name);
    text_make_ascii(hello->stream);
    text_make_ascii(hello->format);
    int index = config_find_stream(config, hello->stream, refusal);
    bool produces = hello->role == ROLE_PRODUCER;

    if (index < 0)
        return index;
    if (!access_allows(access, peer, (uint32_t)index, produces ? RIGHT_PRODUCE : RIGHT_CONSUME))
        return error_set(refusal, -EACCES,
                         "permission denied: user %u is not among the `%s` of %s, which default to "
                         "the sigpipe group",
                         peer->uid, produces ? "producers" : "consumers", hello->stream);
    rc = produces ? check_producer(hello, &config->streams[index], refusal) : 0;
    return rc < 0 ? rc : index;
}
