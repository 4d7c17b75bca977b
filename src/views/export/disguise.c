#include "views/export/disguise.h"

#include "profile/trace_printer.h"

#include <sys/random.h>

/* No machine has addresses that start so. */
#define STAND_IN_MARK (UINT64_C(0x4b) << 56)

/* Above this are small negative numbers, and nothing that the kernel places at random. */
#define KERNEL_END (-(UINT64_C(16) << 20))

static bool is_kernel_address(uint64_t address)
{
    bool is_powerpc = address >> 52 == 0xc00;
    return (address >> 56 == 0xff && address < KERNEL_END) || is_powerpc;
}

bool location_is_privileged(const struct location *location)
{
    unsigned cpumode = location->key.cpumode;

    /* A sample can skid across the border, and so have the mode of the other side. */
    return (cpumode != PERF_RECORD_MISC_USER && cpumode != PERF_RECORD_MISC_GUEST_USER &&
            cpumode != PERF_RECORD_MISC_CPUMODE_UNKNOWN) ||
           binary_spec(location->key.binary)->kind == BINARY_KERNEL ||
           location->key.offset > INT64_MAX;
}

bool location_public_offset(const struct location *location, uint64_t *offset)
{
    const struct binary_spec *spec = binary_spec(location->key.binary);
    uint64_t start = spec->kind == BINARY_KERNEL ? spec->anchor_address : 0;
    bool has_start = spec->kind == BINARY_KERNEL ? start != 0 : spec->kind != BINARY_UNMAPPED;

    *offset = location->key.offset - start;
    if (!location_is_privileged(location) || (has_start && *offset <= UINT32_MAX))
        return true;
    *offset = 0;
    return false;
}

int disguise_init(struct disguise *disguise)
{
    return getrandom(disguise->key, sizeof(disguise->key), 0) < 0
               ? failure_errno("cannot get a secret to hide kernel addresses with")
               : 0;
}

static uint64_t rotate_left(uint64_t word, unsigned bits)
{
    return word << bits | word >> (64 - bits);
}

static void sip_rounds(uint64_t v[4], unsigned count)
{
    while (count--) {
        v[0] += v[1];
        v[2] += v[3];
        v[1] = rotate_left(v[1], 13) ^ v[0];
        v[3] = rotate_left(v[3], 16) ^ v[2];
        v[0] = rotate_left(v[0], 32) + v[3];
        v[2] += v[1];
        v[1] = rotate_left(v[1], 17) ^ v[2];
        v[3] = rotate_left(v[3], 21) ^ v[0];
        v[2] = rotate_left(v[2], 32);
    }
}

/* SipHash-2-4 of one word. Addresses are easy to guess, so a weaker hash would betray its key. */
static uint64_t stand_in(const struct disguise *disguise, uint64_t address)
{
    const uint64_t *key = disguise->key;
    const uint64_t blocks[] = {address, (uint64_t)sizeof(address) << 56};
    uint64_t v[] = {key[0] ^ 0x736f6d6570736575, key[1] ^ 0x646f72616e646f6d,
                    key[0] ^ 0x6c7967656e657261, key[1] ^ 0x7465646279746573};

    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        v[3] ^= blocks[i];
        sip_rounds(v, 2);
        v[0] ^= blocks[i];
    }
    v[2] ^= 0xff;
    sip_rounds(v, 4);
    return STAND_IN_MARK | (v[0] ^ v[1] ^ v[2] ^ v[3]) >> 8;
}

uint64_t disguise_address(const struct disguise *disguise, uint64_t address)
{
    return is_kernel_address(address) ? stand_in(disguise, address) : address;
}

bool disguise_name(const struct disguise *disguise, char *name)
{
    const size_t length = 2 * sizeof(uint64_t);
    char digits[DIGITS_ROOM];
    bool has_changed = false;

    for (char *at = name; (at = strstr(at, "0x"));) {
        at += strlen("0x");
        uint64_t address = strtoull(at, NULL, 16);
        if (strspn(at, "0123456789abcdefABCDEF") == length && is_kernel_address(address)) {
            put_hex(digits, stand_in(disguise, address), 0);
            memcpy(at, digits, length);
            has_changed = true;
        }
    }
    return has_changed;
}

/* Goes through the kernel addresses in a sample's fields. */
struct disguise_search {
    const struct disguise *disguise;
    const struct sample *sample;
    const struct trace_field *next;
    const struct trace_field *field;
    struct cursor rest; /* of its value, after the address that was found */
    uint64_t address;
    uint64_t stand_in;
};

static bool can_hold_address(const struct trace_field *field)
{
    return field->kind == FIELD_KIND_ADDRESS ||
           (field->kind == FIELD_KIND_UNSIGNED && field->element_size == sizeof(uint64_t));
}

/* A system call's values are the program's own, and many are negative. */
static bool is_system_call(const struct event *event)
{
    return starts_with(event->name, "syscalls:") || starts_with(event->name, "raw_syscalls:");
}

static bool search_next(struct disguise_search *search)
{
    for (;;) {
        const struct trace_field *field = search->field;

        while (field && !search->rest.overrun &&
               cursor_left(&search->rest) >= field->element_size) {
            bool is_narrow = field->element_size == sizeof(uint32_t);
            uint64_t value = search->address = trace_field_take(field, &search->rest);

            /* A 32-bit kernel has the upper half, or a part of it. */
            if (is_narrow ? value > INT32_MAX && value < (uint32_t)KERNEL_END
                          : is_kernel_address(value)) {
                search->stand_in = stand_in(search->disguise, value) >> (is_narrow ? 32 : 0);
                return !is_system_call(search->sample->event);
            }
        }
        while (search->next && search->next->name && !can_hold_address(search->next))
            search->next++;
        if (!search->next || !search->next->name)
            return false;
        search->field = search->next++;
        search->rest = trace_field_value(search->field, search->sample);
    }
}

int disguise_fields(const struct disguise *disguise, const struct trace_field *fields,
                    struct sample *sample, struct text *copy)
{
    struct disguise_search search = {disguise, sample, fields};

    copy->size = 0;
    while (search_next(&search)) {
        size_t size = search.field->element_size;
        size_t end = (size_t)((const char *)search.rest.next - (const char *)sample->raw);
        bool is_little_endian =
            (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__) != search.field->swapped;

        if (!copy->size)
            text_add_bytes(copy, sample->raw, sample->raw_size);
        TRY(text_status(copy));
        for (size_t i = 0; i < size; i++)
            copy->bytes[is_little_endian ? end - size + i : end - 1 - i] =
                (char)(search.stand_in >> 8 * i);
    }
    if (copy->size)
        sample->raw = (const void *)copy->bytes;
    return 0;
}

enum spelling {
    SPELLING_HEX,
    SPELLING_CAPITAL_HEX,
    SPELLING_DECIMAL,
    SPELLING_COUNT,
};

static size_t spell(char digits[DIGITS_ROOM], uint64_t number, enum spelling spelling)
{
    char *end =
        spelling == SPELLING_DECIMAL ? put_unsigned(digits, number, 0) : put_hex(digits, number, 0);

    for (char *digit = digits; spelling == SPELLING_CAPITAL_HEX && digit < end; digit++)
        *digit = (char)(*digit >= 'a' ? *digit - 'a' + 'A' : *digit);
    return (size_t)(end - digits);
}

/* The stand-in is the smaller number, so with a leading zero it takes the same room. */
static void replace_spelling(struct text *out, size_t start, const struct disguise_search *search,
                             enum spelling spelling)
{
    char address[DIGITS_ROOM];
    char replacement[DIGITS_ROOM];
    size_t size = spell(address, search->address, spelling);
    char *end = out->bytes + out->size;

    for (char *at = out->bytes + start; (at = memmem(at, (size_t)(end - at), address, size));) {
        size_t length = spell(replacement, search->stand_in, spelling);
        memset(at, '0', size - length);
        memcpy(at + size - length, replacement, length);
        at += size;
    }
}

int disguise_print(const struct disguise *disguise, struct trace_printer *printer,
                   const struct delivery *delivery, struct text *out)
{
    const struct sample *sample = &delivery->sample;
    struct disguise_search search = {disguise, sample, trace_fields(printer, sample->event)};
    size_t start = out->size;

    TRY(trace_print(printer, delivery, out));
    while (out->size > start && search_next(&search))
        for (enum spelling spelling = 0; spelling < SPELLING_COUNT; spelling++)
            replace_spelling(out, start, &search, spelling);
    return 0;
}
