#include "views/export/perfetto_sequence.h"

#include "views/export/protobuf.h"

int sequence_new(uint32_t id, const char *event_name, struct inventory *inventory, struct text *out,
                 struct sequence **sequence)
{
    *sequence = TRY_MEMORY(mem_new(struct sequence));
    (*sequence)->id = id;
    (*sequence)->inventory = inventory;
    intern_init(&(*sequence)->stacks, 0);

    size_t packet = protobuf_begin(out, TRACE_PACKET);
    protobuf_add_number(out, PACKET_SEQUENCE, id);
    protobuf_add_number(out, PACKET_FLAGS, SEQUENCE_STARTS);
    if (event_name) {
        size_t defaults = protobuf_begin(out, PACKET_DEFAULTS);
        size_t sample = protobuf_begin(out, DEFAULTS_SAMPLE);
        size_t timebase = protobuf_begin(out, SAMPLE_DEFAULTS_TIMEBASE);
        protobuf_add_name(out, TIMEBASE_NAME, event_name);
        protobuf_end(out, timebase);
        protobuf_end(out, sample);
        protobuf_end(out, defaults);
    }
    protobuf_end(out, packet);
    return 0;
}

void sequence_free(struct sequence *sequence)
{
    map_release(&sequence->defined);
    map_release(&sequence->stack_ids);
    intern_release(&sequence->stacks);
    vec_release(&sequence->key);
    text_release(&sequence->definitions);
    map_release(&sequence->counts);
    free(sequence);
}

static uint64_t id_of(const void *interned)
{
    return (uint64_t)intern_id(interned) + 1;
}

/* Returns 1 the first time, and 0 from then on. */
static int claim(struct sequence *sequence, unsigned kind, uint64_t id)
{
    uint64_t key = id << 8 | kind;
    return map_get(&sequence->defined, key) ? 0 : map_put(&sequence->defined, key, 1) ?: 1;
}

static size_t begin_entry(struct sequence *sequence, unsigned kind, uint64_t id)
{
    size_t start = protobuf_begin(&sequence->definitions, kind);

    protobuf_add_number(&sequence->definitions, ENTRY_ID, id);
    return start;
}

static int define_bytes(struct sequence *sequence, unsigned kind, uint64_t id, const void *bytes,
                        size_t size)
{
    int is_new = claim(sequence, kind, id);
    if (is_new <= 0)
        return is_new;

    size_t entry = begin_entry(sequence, kind, id);
    protobuf_add_bytes(&sequence->definitions, ENTRY_STRING, bytes, size);
    protobuf_end(&sequence->definitions, entry);
    return 0;
}

int sequence_define_name(struct sequence *sequence, const char *name, uint64_t *id)
{
    *id = id_of(name);
    return define_bytes(sequence, INTERNED_EVENT_NAME, *id, name, intern_key_size(name));
}

static int define_mapping(struct sequence *sequence, const struct listed_binary *binary)
{
    const struct build_id *build_id = &binary->key.build_id;
    const char *path = binary->key.path + (binary->key.path[0] == '/'); /* the reader adds one */
    uint64_t id = id_of(binary);
    int is_new = claim(sequence, INTERNED_MAPPING, id);
    if (is_new <= 0)
        return is_new;

    TRY(define_bytes(sequence, INTERNED_PATH, id, path, strlen(path)));
    TRY(define_bytes(sequence, INTERNED_BUILD_ID, id, build_id->bytes, build_id->size));
    size_t entry = begin_entry(sequence, INTERNED_MAPPING, id);
    protobuf_add_number(&sequence->definitions, MAPPING_BUILD_ID, id);
    protobuf_add_number(&sequence->definitions, MAPPING_PATH, id);
    protobuf_end(&sequence->definitions, entry);
    return 0;
}

static int define_frame(struct sequence *sequence, const struct listed_function *function)
{
    const char *name = function->key.name;
    int is_new = claim(sequence, INTERNED_FRAME, id_of(function));
    if (is_new <= 0)
        return is_new;

    TRY(define_mapping(sequence, function->key.binary));
    TRY(define_bytes(sequence, INTERNED_FUNCTION_NAME, id_of(name), name, intern_key_size(name)));
    size_t entry = begin_entry(sequence, INTERNED_FRAME, id_of(function));
    protobuf_add_number(&sequence->definitions, FRAME_NAME, id_of(name));
    protobuf_add_number(&sequence->definitions, FRAME_MAPPING, id_of(function->key.binary));
    protobuf_end(&sequence->definitions, entry);
    return 0;
}

/* Sets the key to the ids of the stack's functions, outermost first. */
static int list_functions(struct sequence *sequence, const struct moment_stack *stack)
{
    sequence->key.count = 0;
    for (uint32_t i = stack->depth; i-- > 0;) {
        const struct listed_place *place;

        TRY(inventory_place(sequence->inventory, stack->locations[i], &place));
        for (uint32_t k = listed_place_depth(place); k-- > 0;)
            TRY(vec_push(&sequence->key, intern_id(place->frames[k]->function)));
    }
    return 0;
}

int sequence_define_stack(struct sequence *sequence, const struct moment_stack *stack, uint64_t *id)
{
    if ((*id = map_get(&sequence->stack_ids, intern_id(stack))))
        return 0;

    uint32_t earlier = intern_count(&sequence->stacks);
    TRY(list_functions(sequence, stack));
    *id = id_of(TRY_MEMORY(
        intern(&sequence->stacks, sequence->key.items, sequence->key.count * sizeof(uint32_t))));
    TRY(map_put(&sequence->stack_ids, intern_id(stack), *id));
    if (*id <= earlier)
        return 0;

    vec_each(function, &sequence->key)
        TRY(define_frame(sequence, intern_at(&sequence->inventory->functions, *function)));
    size_t entry = begin_entry(sequence, INTERNED_CALLSTACK, *id);
    vec_each(function, &sequence->key)
        protobuf_add_number(&sequence->definitions, CALLSTACK_FRAME, (uint64_t)*function + 1);
    protobuf_end(&sequence->definitions, entry);
    return 0;
}

size_t sequence_begin_packet(struct sequence *sequence, uint64_t time, struct text *out)
{
    struct text *definitions = &sequence->definitions;
    size_t packet = protobuf_begin(out, TRACE_PACKET);

    protobuf_add_number(out, PACKET_TIME, time);
    protobuf_add_number(out, PACKET_SEQUENCE, sequence->id);
    protobuf_add_number(out, PACKET_FLAGS, SEQUENCE_NEEDS_STATE);
    if (UNLIKELY(definitions->size))
        protobuf_add_bytes(out, PACKET_INTERNED, definitions->bytes, definitions->size);
    out->failed |= definitions->failed;
    definitions->size = 0;
    return packet;
}
