#include "format/tracepoint/pointers.h"

/* The same on every architecture. */
enum {
    FAMILY_IPV4 = 2,
    FAMILY_IPV6 = 10,
};

void trace_add_digits(struct text *output, uint64_t value, unsigned count)
{
    char *to = text_reserve(output, count + DIGITS_ROOM);
    if (UNLIKELY(!to))
        return;
    for (; count > hex_length(value); count--)
        *to++ = '0';
    text_advance(output, put_hex(to, value, 0));
}

void trace_to_upper_case(struct text *output, size_t start)
{
    for (size_t i = start; i < output->size; i++)
        if (output->bytes[i] >= 'a')
            output->bytes[i] -= 'a' - 'A';
}

void trace_add_hex_bytes(struct text *output, struct cursor bytes, const char *separator)
{
    while (cursor_left(&bytes)) {
        trace_add_digits(output, cursor_u8(&bytes), 2);
        if (cursor_left(&bytes))
            text_add(output, separator);
    }
}

static bool is_big_endian(const struct cursor *bytes)
{
    return bytes->swap != (BYTE_ORDER == BIG_ENDIAN);
}

/* Where a bit is, in bytes from the start. */
static size_t place_of(const struct trace_bitmap *bitmap, size_t bit)
{
    return bit / 8 ^ (is_big_endian(&bitmap->bytes) ? bitmap->long_size - 1U : 0);
}

static bool has_bit(const struct trace_bitmap *bitmap, size_t bit)
{
    return bit < bitmap->count && bitmap->bytes.next[place_of(bitmap, bit)] >> bit % 8 & 1;
}

static void add_bit_list(struct text *output, const struct trace_bitmap *bitmap)
{
    const char *separator = "";

    for (size_t bit = 0; bit < bitmap->count; bit++) {
        if (!has_bit(bitmap, bit))
            continue;
        text_add(output, separator);
        text_add_unsigned(output, bit, 0);
        separator = ",";
        if (!has_bit(bitmap, bit + 1))
            continue;
        while (has_bit(bitmap, bit + 1))
            bit++;
        text_add_char(output, '-');
        text_add_unsigned(output, bit, 0);
    }
}

bool trace_add_bitmap(struct text *output, const struct trace_bitmap *bitmap, bool as_list)
{
    size_t unit = is_big_endian(&bitmap->bytes) ? bitmap->long_size : 1;

    if (align_up(bitmap->count, 8 * unit) / 8 > cursor_left(&bitmap->bytes))
        return false;
    if (as_list) {
        add_bit_list(output, bitmap);
        return true;
    }
    for (size_t bit = align_up(bitmap->count, 4); bit;) {
        unsigned digit = 0;
        for (int i = 0; i < 4; i++)
            digit = digit << 1 | has_bit(bitmap, --bit);
        text_add_hex(output, digit, 0);
        if (bit && bit % 32 == 0)
            text_add_char(output, ',');
    }
    return true;
}

void trace_add_bit_list(struct text *output, struct cursor words, uint8_t word_size)
{
    add_bit_list(output, &(struct trace_bitmap){words, 8 * cursor_left(&words), word_size});
}

static uint64_t take_big_endian(struct cursor *bytes, size_t size)
{
    struct cursor number = cursor_split(bytes, size);

    number.swap = BYTE_ORDER == LITTLE_ENDIAN;
    return cursor_unsigned(&number, size);
}

static void add_mac(struct text *output, const char *extension, struct cursor *bytes)
{
    const char *separator = extension[0] == 'm' ? "" : extension[1] == 'F' ? "-" : ":";
    uint8_t address[6];

    for (size_t i = 0; i < sizeof(address); i++)
        address[extension[1] == 'R' ? sizeof(address) - 1 - i : i] = cursor_u8(bytes);
    trace_add_hex_bytes(output, cursor_over(address, sizeof(address), false), separator);
}

static void add_uuid(struct text *output, char form, struct cursor *bytes)
{
    static const uint8_t group_sizes[] = {4, 2, 2, 2, 6};
    size_t start = output->size;

    for (size_t i = 0; i < COUNT_OF(group_sizes); i++) {
        struct cursor group = cursor_split(bytes, group_sizes[i]);

        text_add(output, i ? "-" : "");
        group.swap = BYTE_ORDER == BIG_ENDIAN;
        if (i < 3 && (form == 'l' || form == 'L'))
            trace_add_digits(output, cursor_unsigned(&group, group_sizes[i]), 2U * group_sizes[i]);
        else
            trace_add_hex_bytes(output, group, "");
    }
    if (form == 'B' || form == 'L')
        trace_to_upper_case(output, start);
}

static void add_ipv4(struct text *output, const char *extension, struct cursor *bytes)
{
    bool is_reversed = strchr(extension, 'l') || (strchr(extension, 'h') && !is_big_endian(bytes));
    uint32_t address = (uint32_t)take_big_endian(bytes, 4);
    char *to = text_reserve(output, DIGITS_ROOM);

    for (unsigned i = 0; to && i < 4; i++) {
        uint8_t part = (uint8_t)(address >> 8 * (is_reversed ? i : 3 - i));
        if (i)
            *to++ = '.';
        to = put_digits(to, part, extension[0] == 'i' ? 3 : decimal_length(part));
        text_advance(output, to);
    }
}

/* As RFC 5952 has it: the first of the longest runs of zeros is left out. */
static void add_short_ipv6(struct text *output, const uint16_t words[8], struct cursor last_four)
{
    bool is_mapped = !(words[0] | words[1] | words[2] | words[3] | words[4]) && words[5] == 0xffff;
    bool is_isatap = (words[4] | 0x200) == 0x200 && words[5] == 0x5efe;
    size_t count = is_mapped || is_isatap ? 6 : 8, gap = SIZE_MAX, gap_size = 1;

    for (size_t i = 0, run = 0; i < count; i++) {
        run = words[i] ? 0 : run + 1;
        if (run > gap_size) {
            gap_size = run;
            gap = i + 1 - run;
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (i == gap) {
            text_add(output, i ? ":" : "::");
            i += gap_size - 1;
        } else {
            text_add_hex(output, words[i], 0);
            text_add(output, i < 7 ? ":" : "");
        }
    }
    if (count == 6)
        add_ipv4(output, "I4", &last_four);
}

static void add_ipv6(struct text *output, const char *extension, struct cursor *bytes)
{
    struct cursor last_four = *bytes;
    uint16_t words[8];

    cursor_take(&last_four, 12);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = (uint16_t)take_big_endian(bytes, 2);
    if (extension[0] == 'I' && strchr(extension, 'c')) {
        add_short_ipv6(output, words, last_four);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        text_add(output, i && extension[0] == 'I' ? ":" : "");
        trace_add_digits(output, words[i], 4);
    }
}

static void add_part(struct text *output, bool is_wanted, char sign, uint64_t value)
{
    if (is_wanted) {
        text_add_char(output, sign);
        text_add_unsigned(output, value, 0);
    }
}

static void add_socket_address(struct text *output, const char *extension, struct cursor *bytes)
{
    uint16_t family = cursor_u16(bytes);
    uint64_t port = take_big_endian(bytes, 2);

    if (family == FAMILY_IPV4) {
        add_ipv4(output, extension, bytes);
        add_part(output, strchr(extension, 'p'), ':', port);
    } else if (family == FAMILY_IPV6) {
        uint64_t flow = take_big_endian(bytes, 4) & 0x0fffffff;
        bool has_parts = strpbrk(extension, "pfs");

        text_add(output, has_parts ? "[" : "");
        add_ipv6(output, extension, bytes);
        text_add(output, has_parts ? "]" : "");
        add_part(output, strchr(extension, 'p'), ':', port);
        add_part(output, strchr(extension, 'f'), '/', flow);
        if (strchr(extension, 's'))
            add_part(output, true, '%', cursor_u32(bytes));
    } else {
        text_add(output, "(einval)");
    }
}

static const char *hex_separator(char form)
{
    return form == 'C' ? ":" : form == 'D' ? "-" : form == 'N' ? "" : " ";
}

bool trace_add_pointee(struct text *output, const char *extension, struct cursor bytes, int width,
                       uint8_t long_size)
{
    size_t size = cursor_left(&bytes);

    switch (extension[0]) {
    case 'I':
    case 'i':
        if (extension[1] == '4')
            add_ipv4(output, extension, &bytes);
        else if (extension[1] == '6')
            add_ipv6(output, extension, &bytes);
        else if (extension[1] == 'S')
            add_socket_address(output, extension, &bytes);
        else
            return false;
        return !bytes.overrun;
    case 'M':
    case 'm':
        add_mac(output, extension, &bytes);
        return !bytes.overrun;
    case 'U':
        add_uuid(output, extension[1], &bytes);
        return !bytes.overrun;
    case 'h':
        trace_add_hex_bytes(output, cursor_split(&bytes, width < 0 ? 1 : (uint64_t)width),
                            hex_separator(extension[1]));
        return !bytes.overrun;
    case 'b':
        return trace_add_bitmap(output,
                                &(struct trace_bitmap){bytes, (size_t)MAX(width, 0), long_size},
                                extension[1] == 'l');
    case 'a': /* a physical or a DMA address, which is as wide as its field */
        text_add(output, "0x");
        trace_add_digits(output, cursor_unsigned(&bytes, size), size == 4 ? 8 : 16);
        return size == 4 || size == 8;
    default:
        return false;
    }
}
