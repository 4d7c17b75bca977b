#include "views/export/protobuf.h"

/* One byte was left for the size, so the contents move up. */
void protobuf_end_long(struct text *out, size_t start)
{
    char encoded[PROTOBUF_VARINT_ROOM];
    size_t size = out->size - start;
    size_t extra = (size_t)(put_varint(encoded, size) - encoded) - 1;

    if (out->failed || !text_reserve(out, extra))
        return;
    memmove(out->bytes + start + extra, out->bytes + start, size);
    memcpy(out->bytes + start - 1, encoded, extra + 1);
    out->size += extra;
}

void protobuf_add_name(struct text *out, unsigned field, const char *name)
{
    size_t start = protobuf_begin(out, field);

    text_add_name(out, name);
    protobuf_end(out, start);
}
