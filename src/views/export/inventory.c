#include "views/export/inventory.h"

#include "views/export/disguise.h"

int inventory_init(struct inventory *inventory)
{
    *inventory = (struct inventory){.session = NULL};
    intern_init(&inventory->strings, 0);
    intern_init(&inventory->binaries, offsetof(struct listed_binary, key));
    intern_init(&inventory->functions, offsetof(struct listed_function, key));
    intern_init(&inventory->frames, 0);
    intern_init(&inventory->places, 0);
    return intern_string(&inventory->strings, "") ? 0 : -ENOMEM;
}

void inventory_release(struct inventory *inventory)
{
    intern_release(&inventory->strings);
    intern_release(&inventory->binaries);
    intern_release(&inventory->functions);
    intern_release(&inventory->frames);
    intern_release(&inventory->places);
    vec_release(&inventory->places_by_location);
    map_release(&inventory->functions_by_location);
    map_release(&inventory->session_strings);
    text_release(&inventory->printable);
    text_release(&inventory->key);
}

void inventory_use(struct inventory *inventory, const struct session *session)
{
    inventory->session = session;
    inventory->places_by_location.count = 0;
    map_release(&inventory->functions_by_location);
    map_release(&inventory->session_strings);
}

const char *inventory_string(struct inventory *inventory, const char *name)
{
    struct text *printable = &inventory->printable;

    printable->size = 0;
    text_add_name(printable, name);
    const char *string = text_string(printable);
    return text_status(printable) < 0 ? NULL : intern_string(&inventory->strings, string);
}

/* For a name that lasts as long as the session. */
static const char *list_string(struct inventory *inventory, const char *name)
{
    const char *string = map_get_pointer(&inventory->session_strings, (uintptr_t)name);

    if (string || !(string = inventory_string(inventory, name)))
        return string;
    return map_put_pointer(&inventory->session_strings, (uintptr_t)name, string) < 0 ? NULL
                                                                                     : string;
}

static struct listed_binary *list_binary(struct inventory *inventory, const struct location *in)
{
    const struct binary_spec *spec = binary_spec(in->key.binary);
    struct listed_binary_key key = {
        .path = list_string(inventory, spec->path),
        .name = list_string(inventory, spec->short_name),
        .build_id.size = spec->build_id.size,
        .is_kernel = location_is_in_kernel(in),
        .has_addresses = (spec->kind == BINARY_UNMAPPED || spec->kind == BINARY_JIT) &&
                         !location_is_privileged(in),
        .is_file = spec->kind == BINARY_FILE,
    };

    memcpy(key.build_id.bytes, spec->build_id.bytes, spec->build_id.size);
    return key.path && key.name ? intern(&inventory->binaries, &key, sizeof(key)) : NULL;
}

/* `name` is NULL for unnamed code. */
static struct listed_function *list_function(struct inventory *inventory,
                                             const struct listed_binary *binary, const char *name)
{
    AUTO_FREE char *label = name ? NULL : unnamed_code_label(binary->key.name);
    struct listed_function_key key = {.binary = binary};

    if (name || label)
        key.name = name ? list_string(inventory, name) : inventory_string(inventory, label);
    return key.name ? intern(&inventory->functions, &key, sizeof(key)) : NULL;
}

static const struct listed_frame *list_frame(struct inventory *inventory,
                                             struct listed_binary *binary,
                                             const struct source_frame *source, uint32_t depth)
{
    struct listed_function *function = list_function(inventory, binary, source->function);
    struct listed_frame frame = {function, NULL, source->file ? source->line : 0,
                                 (uint16_t)MIN(depth, UINT16_MAX), !source->function};

    if (!function || (source->file && !(frame.file = list_string(inventory, source->file))))
        return NULL;
    function->file = function->file ?: frame.file;
    binary->has_names |= !frame.is_unnamed;
    binary->has_lines |= frame.line != 0;
    return intern(&inventory->frames, &frame, sizeof(frame));
}

static int list_place(struct inventory *inventory, struct location *location,
                      const struct listed_place **listed)
{
    struct listed_binary *binary = TRY_MEMORY(list_binary(inventory, location));
    struct text *key = &inventory->key;
    struct location_frames frames;
    uint64_t offset;

    if (location_public_offset(location, &offset))
        offset -= location->key.follows_call && offset;
    binary->lowest = binary->highest ? MIN(binary->lowest, offset) : offset;
    binary->highest = MAX(binary->highest, MAX(offset, 1));

    key->size = 0;
    text_add_bytes(key, &(struct listed_place){offset, binary}, sizeof(struct listed_place));
    TRY(location_expand(location, exported_detail(inventory->session), &frames));
    for (uint32_t i = 0; i < frames.count; i++) {
        const void *frame =
            TRY_MEMORY(list_frame(inventory, binary, &frames.items[i], frames.count - 1 - i));
        text_add_bytes(key, &frame, sizeof(frame));
    }
    TRY(text_status(key));
    return (*listed = intern(&inventory->places, key->bytes, key->size)) ? 0 : -ENOMEM;
}

int inventory_place(struct inventory *inventory, uint32_t location,
                    const struct listed_place **place)
{
    while (UNLIKELY(inventory->places_by_location.count <= location))
        TRY(vec_push(&inventory->places_by_location, NULL));

    const struct listed_place **known = &inventory->places_by_location.items[location];
    if (UNLIKELY(!*known))
        TRY(list_place(inventory, session_location(inventory->session, location), known));
    *place = *known;
    return 0;
}

int inventory_function(struct inventory *inventory, uint32_t location,
                       const struct listed_function **function)
{
    if (LIKELY(*function = map_get_pointer(&inventory->functions_by_location, location)))
        return 0;

    struct location *in = session_location(inventory->session, location);
    const struct listed_binary *binary = TRY_MEMORY(list_binary(inventory, in));
    const struct symbol *symbol;

    TRY(location_symbol(in, &symbol));
    *function = TRY_MEMORY(list_function(inventory, binary, symbol ? symbol->name : NULL));
    return map_put_pointer(&inventory->functions_by_location, location, *function);
}
