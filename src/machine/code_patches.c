#include "machine/code_patches.h"

#include "base/cursor.h"

enum {
    LINE_SIZE = 16
};

struct code_patch {
    uint64_t address;
    const uint8_t *bytes; /* the old, then the new */
    size_t earlier;       /* on this line, as in `newest` */
    uint16_t old_size;    /* 0 where code is made */
    uint16_t new_size;    /* 0 where it is freed */
};

int code_patches_add(struct code_patches *patches, const struct record *record)
{
    struct cursor body = cursor_over(record->body, record_body_size(record), false);
    struct code_patch patch = {cursor_u64(&body)};

    patch.old_size = cursor_u16(&body);
    patch.new_size = cursor_u16(&body);
    patch.bytes = cursor_take(&body, (size_t)patch.old_size + patch.new_size);
    if (body.overrun)
        return failure(EBADMSG, "a TEXT_POKE record is too short for its bytes");

    uint64_t last = patch.address + MAX(MAX(patch.old_size, patch.new_size), 1) - 1;
    for (uint64_t line = patch.address / LINE_SIZE; line <= last / LINE_SIZE; line++) {
        patch.earlier = map_get(&patches->newest, line);
        TRY(vec_push(&patches->list, patch));
        TRY(map_put(&patches->newest, line, patches->list.count));
    }
    return 0;
}

void code_patches_release(struct code_patches *patches)
{
    vec_release(&patches->list);
    map_release(&patches->newest);
}

/* Before its first change a byte is what that one replaced, which a file may be too new to have. */
static const uint8_t *find_byte(const struct code_patches *patches, size_t count, uint64_t address)
{
    const uint8_t *replaced = NULL;
    const struct code_patch *patch;

    for (size_t at = map_get(&patches->newest, address / LINE_SIZE); at; at = patch->earlier) {
        patch = &patches->list.items[at - 1];
        uint64_t offset = address - patch->address;
        if (offset >= MAX(patch->old_size, patch->new_size))
            continue;
        if (at <= count && offset < patch->new_size)
            return patch->bytes + patch->old_size + offset;
        if (at <= count)
            break;
        replaced = offset < patch->old_size ? patch->bytes + offset : NULL;
    }
    return replaced;
}

size_t code_patches_apply(const struct code_patches *patches, size_t count, uint64_t address,
                          uint8_t *bytes, size_t known, size_t size)
{
    for (size_t i = 0; patches && patches->list.count && i < size && i <= known; i++) {
        const uint8_t *byte = find_byte(patches, count, address + i);
        if (byte) {
            bytes[i] = *byte;
            known += i == known;
        }
    }
    return known;
}
