#include "decode/spe/record.h"

enum {
    LONGEST_SHORT_PACKET = 1 + sizeof(uint64_t),
    MOST_PACKETS = 48, /* in a record, besides padding; so a search takes linear time */
    OPERATION_FIELDS =
        1 << SPE_FIELD_OTHER_OPERATION | 1 << SPE_FIELD_LOAD_STORE | 1 << SPE_FIELD_BRANCH,
};

/* Minutes, at the usual rates of the counter. Other bytes seldom pass for a timestamp so near. */
static const uint64_t MOST_TICKS_BETWEEN_RECORDS = UINT64_C(1) << 38;

/*
 * Nearly all packets have a header of one byte. A branch for each size is quicker than adding the
 * size, since the processor then goes on to the next packet before it has read this one.
 */
static ALWAYS_INLINE struct spe_packet take_packet(const struct trace_span *span, size_t *at)
{
    const uint8_t *bytes = span->bytes + *at;
    struct spe_header header = spe_headers[*bytes];

    if (LIKELY(span->size - *at >= LONGEST_SHORT_PACKET)) {
        struct cursor payload = cursor_over(bytes + 1, sizeof(uint64_t), false);

        if (LIKELY(header.payload_size)) {
            uint64_t value = cursor_unsigned(&payload, header.payload_size);

            *at += LONGEST_SHORT_PACKET - cursor_left(&payload);
            return (struct spe_packet){header.type, header.index, header.field, value};
        }
        if (header.type == SPE_PADDING) {
            uint64_t word = cursor_u64(&payload);

            *at += 1 + (word ? (size_t)__builtin_ctzll(word) / 8 : sizeof(word));
            return (struct spe_packet){SPE_PADDING};
        }
    }
    struct cursor rest = cursor_over(bytes, span->size - *at, false);
    struct spe_packet packet = spe_packet_take(&rest, span->offset + *at, 1);
    *at = span->size - cursor_left(&rest);
    return packet;
}

/* Returns where the record at `at` ends, or 0 if it is not sound. */
static size_t parse_record(const struct trace_span *span, size_t at, struct spe_record *record)
{
    uint32_t present = 0;

    for (unsigned count = 0; at < span->size && count < MOST_PACKETS;) {
        struct spe_packet packet = take_packet(span, &at);
        uint32_t bit = 1U << packet.field & ~(1U << SPE_FIELD_UNUSED);

        /* A field that comes twice means that the end of a record is missing. */
        if (UNLIKELY(packet.type == SPE_BAD || present & bit))
            return 0;
        count += packet.type != SPE_PADDING;
        present |= bit;
        record->fields[packet.field] = packet.payload;
        if (packet.type == SPE_TIMESTAMP || packet.type == SPE_END) {
            uint32_t operations = present & OPERATION_FIELDS;

            record->present = present;
            return spe_record_has(record, SPE_FIELD_IP) && !(operations & (operations - 1)) ? at
                                                                                            : 0;
        }
    }
    return 0;
}

static size_t skip_padding(const struct trace_span *span, size_t at, size_t limit)
{
    for (size_t next = at; at < limit && take_packet(span, &next).type == SPE_PADDING;)
        at = next;
    return at;
}

/* A timestamp is real if the record after it has one that is a little later. */
static bool is_timestamp_before_record(const struct trace_span *span, size_t *at)
{
    struct spe_packet packet = take_packet(span, at);
    struct spe_record next;

    return packet.type == SPE_TIMESTAMP && parse_record(span, *at, &next) &&
           spe_record_has(&next, SPE_FIELD_TIMESTAMP) &&
           next.fields[SPE_FIELD_TIMESTAMP] - packet.payload < MOST_TICKS_BETWEEN_RECORDS;
}

/*
 * The byte of an end packet is common in payloads, and the rest of such a record may look sound.
 * But a core starts its records alike, so that rest differs from the record after it.
 */
static bool is_end_before_record(const struct trace_span *span, size_t *at)
{
    struct spe_record next;
    size_t end = parse_record(span, ++*at, &next);

    if (!end || spe_record_has(&next, SPE_FIELD_TIMESTAMP))
        return false;
    size_t first = skip_padding(span, *at, end);
    size_t second = skip_padding(span, end, span->size);
    return second == span->size ||
           spe_headers[span->bytes[first]].type == spe_headers[span->bytes[second]].type;
}

void spe_find_record(const struct trace_span *span, struct spe_place *place, size_t limit)
{
    for (; place->at < limit; place->at++) {
        uint8_t type = spe_headers[span->bytes[place->at]].type;
        size_t after = place->at;

        if ((type == SPE_TIMESTAMP && is_timestamp_before_record(span, &after)) ||
            (type == SPE_END && is_end_before_record(span, &after))) {
            *place = (struct spe_place){after};
            return;
        }
    }
}

enum spe_outcome spe_read(const struct trace_span *span, struct spe_place *place, size_t limit,
                          struct spe_record *record)
{
    if (UNLIKELY(place->is_lost))
        spe_find_record(span, place, limit);
    place->at = skip_padding(span, place->at, limit);
    if (place->at >= limit)
        return SPE_AT_LIMIT;

    size_t end = parse_record(span, place->at, record);
    place->is_lost = !end;
    place->at = end ?: place->at;
    return end ? SPE_RECORD : SPE_DAMAGE;
}
