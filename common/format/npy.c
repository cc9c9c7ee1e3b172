/* Reads and writes the header of NumPy's .npy files. */
#include "common/format/npy.h"

#include "common/text/text.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define VERSION_BYTES 2
#define NEWEST_VERSION 3
#define LONGEST_DICTIONARY 65536
#define PREAMBLE_BYTES (NPY_MAGIC_BYTES + VERSION_BYTES + 2) /* of version 1 */

struct item_type {
    char kind;
    uint8_t bytes;
    enum sample_type type;
};

static const struct item_type item_types[] = {
    {'u', 1, SAMPLE_U8},  {'i', 1, SAMPLE_S8},   {'u', 2, SAMPLE_U16}, {'i', 2, SAMPLE_S16},
    {'u', 4, SAMPLE_U32}, {'i', 4, SAMPLE_S32},  {'f', 4, SAMPLE_F32}, {'f', 8, SAMPLE_F64},
    {'c', 8, SAMPLE_F32}, {'c', 16, SAMPLE_F64}, {'b', 1, SAMPLE_U8},
};

static int damaged(struct error *error, const char *what)
{
    return error_set(error, -EINVAL, "the .npy header is damaged: %s", what);
}

static bool take_token(struct text *rest, const char *token)
{
    *rest = text_trim(*rest);
    return text_skip(rest, token);
}

static bool take_string(struct text *rest, struct text *string)
{
    const char *quote = take_token(rest, "'") ? "'" : NULL;

    if (!quote && take_token(rest, "\""))
        quote = "\"";
    if (!quote || !text_find(*rest, quote))
        return false;
    *string = text_take(rest, quote);
    return true;
}

static bool take_count(struct text *rest, uint64_t *count)
{
    const char *start;

    *rest = text_trim(*rest);
    start = rest->start;
    for (*count = 0; !text_is_empty(*rest) && isdigit((unsigned char)*rest->start); rest->start++)
        if (__builtin_mul_overflow(*count, 10, count) ||
            __builtin_add_overflow(*count, *rest->start - '0', count))
            return false;
    return rest->start != start;
}

static bool size_suits_kind(char kind, uint64_t bytes)
{
    uint64_t part = kind == 'c' ? bytes / 2 : bytes;

    if (bytes == 0 || (bytes & (bytes - 1)) != 0)
        return false;
    if (kind == 'b')
        return bytes == 1;
    if (kind == 'i' || kind == 'u')
        return bytes <= sizeof(uint64_t);
    return (kind == 'f' || kind == 'c') && part >= (kind == 'c' ? 4 : 2) && part <= 16;
}

static const char *kind_in_words(char kind)
{
    switch (kind) {
    case 'O':
        return "Python objects";
    case 'S':
    case 'U':
        return "text";
    case 'M':
    case 'm':
        return "dates or times";
    default:
        return "items of an unknown type";
    }
}

static int parse_descr(struct text *rest, struct npy_header *header, struct error *error)
{
    struct text descr;
    struct text type;
    uint64_t bytes;

    if (take_token(rest, "["))
        return error_set(error, -EINVAL,
                         "the .npy holds a structured array; save one field of it, as "
                         "numpy.save(path, array[name])");
    if (!take_string(rest, &descr) || text_length(descr) < 2)
        return damaged(error, "'descr' is not a type");
    type = descr;
    header->big_endian = *type.start == '>';
    if (strchr("<>|=", *type.start))
        type.start++;
    header->kind = *type.start++;
    if (!take_count(&type, &bytes) || !text_is_empty(type) || !size_suits_kind(header->kind, bytes))
        return error_set(error, -EINVAL,
                         "the .npy holds %s ('%.*s'); save numbers, such as "
                         "array.astype('float32')",
                         kind_in_words(header->kind), TEXT_QUOTED(descr));
    header->item_bytes = (uint32_t)bytes;
    header->big_endian = header->big_endian && bytes > 1;
    return 0;
}

static int parse_order(struct text *rest, struct npy_header *header, struct error *error)
{
    header->fortran_order = take_token(rest, "True");
    if (header->fortran_order || take_token(rest, "False"))
        return 0;
    return damaged(error, "'fortran_order' is neither True nor False");
}

static int parse_shape(struct text *rest, struct npy_header *header, struct error *error)
{
    bool more = true;

    if (!take_token(rest, "("))
        return damaged(error, "'shape' is not a tuple");
    while (!take_token(rest, ")")) {
        if (header->dimensions == NPY_MAX_DIMENSIONS)
            return error_set(error, -EINVAL, "the .npy has more than %d dimensions; reshape it",
                             NPY_MAX_DIMENSIONS);
        if (!more || !take_count(rest, &header->shape[header->dimensions++]))
            return damaged(error, "'shape' is not a tuple of sizes");
        text_skip(rest, "L"); /* as Python 2 wrote them */
        more = take_token(rest, ",");
    }
    return 0;
}

static int parse_dictionary(struct text rest, struct npy_header *header, struct error *error)
{
    static const struct {
        const char *name;
        int (*parse)(struct text *rest, struct npy_header *header, struct error *error);
    } fields[] = {{"descr", parse_descr}, {"fortran_order", parse_order}, {"shape", parse_shape}};
    bool seen[COUNT_OF(fields)] = {false};

    if (!take_token(&rest, "{"))
        return damaged(error, "it is not a dictionary");
    for (size_t entry = 0; entry < COUNT_OF(fields); entry++) {
        struct text name;
        size_t i = 0;

        if (!take_string(&rest, &name) || !take_token(&rest, ":"))
            return damaged(error, "it lacks 'descr', 'fortran_order' or 'shape'");
        while (i < COUNT_OF(fields) && !text_is(name, fields[i].name))
            i++;
        if (i == COUNT_OF(fields) || seen[i])
            return damaged(error, "a key is unknown or repeated");
        seen[i] = true;
        if (fields[i].parse(&rest, header, error) < 0)
            return -EINVAL;
        take_token(&rest, ",");
    }
    if (!take_token(&rest, "}") || !text_is_empty(rest))
        return damaged(error, "the dictionary does not end where the header does");
    return 0;
}

static int count_items(struct npy_header *header, struct error *error)
{
    /* Empty axes are left out of this product, so that no product of axes can overflow. */
    int64_t bytes = header->item_bytes;

    header->items = 1;
    for (uint32_t i = 0; i < header->dimensions; i++) {
        if (__builtin_mul_overflow(bytes, max_u64(header->shape[i], 1), &bytes))
            return damaged(error, "its shape is larger than any file");
        header->items *= header->shape[i];
    }
    return 0;
}

static int read_bytes(FILE *file, void *bytes, size_t count, struct error *error)
{
    if (fread(bytes, 1, count, file) == count)
        return 0;
    if (ferror(file))
        return error_from_errno(error, "cannot read the .npy header");
    return error_set(error, -EINVAL, "the file ends inside its .npy header");
}

/* Reads what comes before the dictionary, and gives the dictionary's length. */
static int read_preamble(FILE *file, struct npy_header *header, uint32_t *length,
                         struct error *error)
{
    uint8_t start[NPY_MAGIC_BYTES + VERSION_BYTES];
    uint8_t size[sizeof *length] = {0};
    int result = read_bytes(file, start, sizeof start, error);
    size_t size_bytes;
    unsigned version;

    if (result < 0)
        return result;
    if (memcmp(start, NPY_MAGIC, NPY_MAGIC_BYTES) != 0)
        return error_set(error, -EINVAL, "this is not a .npy file: it does not start as one");
    version = start[NPY_MAGIC_BYTES];
    if (version < 1 || version > NEWEST_VERSION)
        return error_set(error, -EINVAL, "the .npy is of version %u; versions 1 to %d are read",
                         version, NEWEST_VERSION);
    size_bytes = version == 1 ? sizeof(uint16_t) : sizeof(uint32_t);
    result = read_bytes(file, size, size_bytes, error);
    *length = size[0] | size[1] << 8 | size[2] << 16 | (uint32_t)size[3] << 24;
    header->data_offset = sizeof start + size_bytes + *length;
    if (result == 0 && (*length == 0 || *length > LONGEST_DICTIONARY))
        return damaged(error, "its length is 0 or over 64 KiB");
    return result;
}

int npy_read_header(FILE *file, struct npy_header *header, struct error *error)
{
    uint32_t length = 0;
    char *dictionary;
    int result;

    *header = (struct npy_header){0};
    result = read_preamble(file, header, &length, error);
    if (result < 0)
        return result;
    dictionary = malloc(length);
    if (!dictionary)
        return error_set(error, -ENOMEM, "out of memory");
    result = read_bytes(file, dictionary, length, error);
    if (result == 0)
        result = parse_dictionary((struct text){dictionary, dictionary + length}, header, error);
    free(dictionary);
    return result < 0 ? result : count_items(header, error);
}

int npy_get_format(const struct npy_header *header, struct format *format, struct error *error)
{
    const char *kind = header->kind == 'f' ? "float" : "int";

    for (size_t i = 0; i < COUNT_OF(item_types); i++) {
        if (item_types[i].kind == header->kind && item_types[i].bytes == header->item_bytes) {
            *format = (struct format){item_types[i].type, header->kind == 'c', header->big_endian};
            return 0;
        }
    }
    return error_set(error, -EINVAL,
                     "the .npy holds %s%s%u, which is not a sample format; save it as "
                     "array.astype('%s')",
                     header->kind == 'u' ? "u" : "", header->kind == 'c' ? "complex" : kind,
                     8 * header->item_bytes, header->kind == 'c' ? "complex128" : "float64");
}

bool npy_set_format(struct npy_header *header, struct format format)
{
    for (size_t i = 0; i < COUNT_OF(item_types); i++) {
        if (item_types[i].type == format.type && (item_types[i].kind == 'c') == format.is_complex) {
            header->kind = item_types[i].kind;
            header->item_bytes = item_types[i].bytes;
            header->big_endian = format.big_endian;
            return true;
        }
    }
    return false;
}

void npy_format_header(const struct npy_header *header, char bytes[NPY_HEADER_BYTES])
{
    /* The longest dictionary, eight sizes of 20 digits, takes 232 of the 246 bytes. */
    char *at = bytes + PREAMBLE_BYTES;
    char order = header->big_endian ? '>' : '<';

    memcpy(bytes, NPY_MAGIC "\1\0", NPY_MAGIC_BYTES + VERSION_BYTES);
    bytes[PREAMBLE_BYTES - 2] = (char)(NPY_HEADER_BYTES - PREAMBLE_BYTES);
    bytes[PREAMBLE_BYTES - 1] = 0;
    at += sprintf(at, "{'descr': '%c%c%u', 'fortran_order': %s, 'shape': (",
                  header->item_bytes == 1 ? '|' : order, header->kind, header->item_bytes,
                  header->fortran_order ? "True" : "False");
    for (uint32_t i = 0; i < header->dimensions; i++)
        at += sprintf(at, "%s%" PRIu64, i ? ", " : "", header->shape[i]);
    at += sprintf(at, "%s), }", header->dimensions == 1 ? "," : "");
    memset(at, ' ', (size_t)(bytes + NPY_HEADER_BYTES - at));
    bytes[NPY_HEADER_BYTES - 1] = '\n';
}
