/* Tells text from raw samples that happen to be printable. */
#include "client/files/types/text.h"

#include "common/base/clock.h"
#include "common/text/text.h"

#include <ctype.h>
#include <jansson.h>
#include <string.h>

#define PATIENCE_NS (100 * NS_PER_MS)
#define LEAST_HEADER_BYTES 64 /* of text before other bytes */
#define LEAST_WORDS 3
#define LEAST_DIGITS 6
#define LONGEST_COUNT 19
#define LONGEST_USUAL_WORD 24
#define LEAST_LETTERS 8 /* different ones: samples at a few levels have fewer */
#define FOREIGN_SHARE 8 /* at most one byte in so many is outside ASCII */

uint64_t text_deadline_ns(void)
{
    return clock_now_ns() + PATIENCE_NS;
}

static bool is_of_text(int byte)
{
    return (byte >= ' ' && byte != 0x7f) || byte == '\t' || byte == '\n' || byte == '\r';
}

/* The bytes up to the first that no text has. */
static struct text peek_text(struct infile *file)
{
    uint64_t deadline_ns = infile_peek(file, 0) == EOF ? 0 : text_deadline_ns();
    size_t length = 0;

    while (is_of_text(infile_peek_by(file, length, deadline_ns)))
        length++;
    return (struct text){(const char *)file->ahead, (const char *)file->ahead + length};
}

static bool is_word(struct text word)
{
    const char *at = word.start;

    while (at < word.end && isalpha((unsigned char)*at))
        at++;
    return at > word.start + 1 && at == word.end;
}

/* Whether it is words in UTF-8, which noise is not for long. */
static bool is_foreign_text(struct text text)
{
    const char *space = memrchr(text.start, ' ', text_length(text));
    json_t *string = space ? json_stringn(text.start, (size_t)(space - text.start)) : NULL;
    bool is_text = json_string_length(string) >= LEAST_HEADER_BYTES;

    json_decref(string);
    return is_text;
}

/*
 * Noise in the range of the printable codes has few separators, and what lies between them is
 * neither a number nor a word.
 */
bool text_begins(struct infile *file, bool has_format)
{
    struct text text = peek_text(file);
    bool is_all = text_length(text) == file->ahead_bytes;
    bool seen[UINT8_MAX + 1] = {false};
    size_t letters = 0;
    size_t digits = 0; /* different ones */
    size_t long_pieces = 0;
    size_t foreign = 0;
    size_t numbers = 0;
    size_t words = 0;
    size_t others = 0;
    double number;

    if (!is_all && text_length(text) < LEAST_HEADER_BYTES)
        return false;
    text_skip(&text, BYTE_ORDER_MARK);
    for (const unsigned char *at = (const void *)text.start; (const char *)at < text.end; at++) {
        letters += isalpha(*at) && !seen[*at];
        digits += isdigit(*at) && !seen[*at];
        seen[*at] = true;
        foreign += !isascii(*at);
    }
    for (struct text rest = text; !text_is_empty(rest);) {
        struct text piece = text_take(&rest, " \t\r\n,;:=|\"()[]{}<>_/");
        bool is_short = text_length(piece) <= LONGEST_USUAL_WORD + LONGEST_USUAL_WORD / 2;

        long_pieces += text_length(piece) > 1;
        if (is_short && text_to_number(piece, &number) &&
            !(text_is_digits(piece) && text_length(piece) > LONGEST_COUNT))
            numbers++;
        else if (text_length(piece) <= LONGEST_USUAL_WORD && is_word(piece))
            words++;
        else
            others += !text_is_empty(piece);
    }
    /* Samples at a few levels, or with a high byte that is a line's end, look like a column too. */
    if (has_format && words <= numbers && text_length(text) > LEAST_HEADER_BYTES &&
        (digits < LEAST_DIGITS || long_pieces < numbers / 2))
        return false;
    if (foreign > text_length(text) / FOREIGN_SHARE)
        return is_all && is_foreign_text(text);
    if (numbers + words < LEAST_WORDS || !(seen['\n'] || seen['\r'] || seen[' '] || seen[',']))
        return false;
    if (!seen['\n'] && !seen['\r']) /* one long row, or cards without line ends */
        return others <= (numbers + words) / 8 && (!words || letters >= LEAST_LETTERS);
    return others <= numbers + words && (words <= numbers || letters >= LEAST_LETTERS);
}

bool text_is_dada(struct infile *file)
{
    struct text text = peek_text(file);

    return memmem(text.start, text_length(text), "HDR_SIZE", strlen("HDR_SIZE")) ||
           memmem(text.start, text_length(text), "HDR_VERSION", strlen("HDR_VERSION"));
}
