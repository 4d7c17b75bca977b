/* What a plugin can ask about the current sample. Nothing is looked up until it does. */
#include "session/filter/plugin.h"
#include "session/filter/selection.h"

#include <elf.h>
#include <limits.h>

struct binary_facts {
    struct build_id build_id;
    bool is_32_bit;
};

/* NULL in start() and stop(). */
static struct plugin_subject *subject_of(void *context)
{
    struct plugin_subject *subject = ((struct plugin *)context)->subject;
    return subject->is_present ? subject : NULL;
}

static bool succeeds(struct plugin_subject *subject, int result)
{
    if (UNLIKELY(result < 0))
        failure_save(&subject->failure, result);
    return result >= 0;
}

static int find_facts(struct plugin_subject *subject, struct binary *binary,
                      struct binary_facts **facts)
{
    if (LIKELY(*facts = map_get_pointer(&subject->binaries, (uintptr_t)binary)))
        return 0;

    const struct binary_spec *spec = binary_spec(binary);
    struct binary_facts found = {spec->build_id};
    if (!found.build_id.size && spec->kind == BINARY_FILE &&
        build_id_of_file(spec->path, &found.build_id) < 0)
        found.build_id.size = 0;
    TRY(binary_is_32_bit(binary, &found.is_32_bit));
    *facts = arena_copy(&subject->arena, &found, sizeof(found));
    return *facts ? map_put_pointer(&subject->binaries, (uintptr_t)binary, *facts) : -ENOMEM;
}

static int locate(const struct delivery *delivery, uint64_t address, struct location **location)
{
    struct frame frame;

    TRY(resolve_in_any_mode(delivery, address, &frame));
    *location = frame.location;
    return 0;
}

static int look_up(struct plugin_subject *subject, uint64_t address, struct perf_dlfilter_al *al)
{
    struct location *location;
    struct binary_facts *facts;
    const struct symbol *symbol;

    TRY(locate(&subject->delivery, address, &location));
    *al = (struct perf_dlfilter_al){.size = sizeof(*al),
                                    .addr = location->key.offset,
                                    .is_kernel_ip = (uint8_t)(address >> 63)};
    if (location_is_unmapped(location))
        return 0;

    TRY(find_facts(subject, location->key.binary, &facts));
    al->dso = binary_spec(location->key.binary)->path;
    al->is_64_bit = !facts->is_32_bit;
    al->is_kernel_ip |= location->key.cpumode == PERF_RECORD_MISC_KERNEL;
    al->buildid = facts->build_id.bytes;
    al->buildid_size = facts->build_id.size;

    TRY(location_symbol(location, &symbol));
    if (symbol) {
        al->sym = symbol->name;
        al->sym_start = symbol->start;
        al->sym_end = symbol->start + symbol->size;
        al->symoff = (uint32_t)(al->addr - symbol->start);
        al->sym_binding = symbol->elf_binding;
    }
    return 0;
}

static int look_up_and_keep(struct plugin_subject *subject, const struct address_space *space,
                            uint64_t address, struct perf_dlfilter_al *al)
{
    TRY(look_up(subject, address, al));

    /* Only an address that the space maps keeps its meaning for as long as the lineage. */
    if (!space || !address_space_find(space, address))
        return 0;
    if (!subject->answers)
        subject->answers = TRY_MEMORY(mem_aligned(ANSWER_CACHE_SIZE, sizeof(struct answer)));
    *answer_slot(subject, space, address) = (struct answer){space->lineage + 1, address, *al};
    return 0;
}

static inline int describe(struct plugin_subject *subject, uint64_t address,
                           struct perf_dlfilter_al *al)
{
    const struct address_space *space = space_of(subject->delivery.thread, subject->sample.cpumode);

    if (LIKELY(space && subject->answers)) {
        const struct answer *answer = answer_slot(subject, space, address);
        if (LIKELY(answer->address == address && answer->lineage == space->lineage + 1)) {
            *al = answer->al;
            return 0;
        }
    }
    return look_up_and_keep(subject, space, address, al);
}

static int describe_ip(struct plugin_subject *subject)
{
    const struct delivery *delivery = &subject->delivery;
    int mismatches = subject->selection ? selection_mismatches(subject->selection, 0, delivery) : 0;

    TRY(mismatches);
    TRY(describe(subject, delivery->sample.ip, &subject->ip));
    subject->ip.comm = delivery->thread->label->comm;
    subject->ip.filtered = (uint8_t)mismatches;
    return 0;
}

static const struct perf_dlfilter_al *resolve_ip(void *context)
{
    struct plugin_subject *subject = subject_of(context);

    if (!subject || (!subject->ip.size && !succeeds(subject, describe_ip(subject))))
        return NULL;
    return &subject->ip;
}

static const struct perf_dlfilter_al *resolve_addr(void *context)
{
    struct plugin_subject *subject = subject_of(context);

    if (!subject || !subject->sample.addr_correlates_sym ||
        (!subject->addr.size &&
         !succeeds(subject, describe(subject, subject->sample.addr, &subject->addr))))
        return NULL;
    return &subject->addr;
}

static char **get_arguments(void *context, int *count)
{
    struct plugin *plugin = context;

    if (!count)
        return NULL;
    *count = (int)plugin->arguments.count;
    return plugin->arguments.items;
}

/* The caller's struct is as large as the header that it was built with made it. */
static int32_t resolve_address(void *context, __u64 address, struct perf_dlfilter_al *al)
{
    struct plugin_subject *subject = subject_of(context);
    struct perf_dlfilter_al whole;

    if (!subject || !al || !succeeds(subject, describe(subject, address, &whole)))
        return -1;
    whole.size = al->size;
    memcpy(al, &whole, MIN(whole.size, sizeof(whole)));
    return 0;
}

static int32_t read_code(void *context, __u64 address, void *bytes, uint32_t size)
{
    struct plugin_subject *subject = subject_of(context);
    struct location *location;

    if (!subject || !succeeds(subject, locate(&subject->delivery, address, &location)) ||
        location_is_unmapped(location))
        return -1;

    const struct address_space *space = space_of(subject->delivery.thread, location->key.cpumode);
    int copied = address_space_read(space, address, bytes, MIN(size, INT_MAX));
    return succeeds(subject, copied) && (copied || !size) ? copied : -1;
}

/* 0 if it is not known. */
static uint32_t measure_instruction(struct plugin_subject *subject, size_t available)
{
    unsigned machine = subject->delivery.resolver->setup.elf_machine;
    struct instruction instruction;

    if (machine == EM_AARCH64)
        return sizeof(uint32_t);
    if (machine != EM_X86_64 && machine != EM_386)
        return 0;
    if (!subject->ip.size && !succeeds(subject, describe_ip(subject)))
        return 0;
    return instruction_decode(subject->instruction, available, subject->sample.ip,
                              subject->ip.is_64_bit ? 64 : 32, &instruction)
               ? instruction.length
               : 0;
}

static const uint8_t *get_instruction(void *context, uint32_t *length)
{
    struct plugin_subject *subject = subject_of(context);

    if (length)
        *length = 0;
    if (!subject || !length)
        return NULL;

    int available =
        read_code(context, subject->sample.ip, subject->instruction, sizeof(subject->instruction));
    if (available < 0)
        return NULL;
    uint32_t needed = subject->delivery.sample.flow.instruction_length
                          ?: measure_instruction(subject, (size_t)available);
    *length = needed <= (uint32_t)available ? needed : 0;
    return *length ? subject->instruction : NULL;
}

static const char *get_source_line(void *context, uint32_t *line)
{
    struct plugin_subject *subject = subject_of(context);
    const struct source_stack *source;
    struct location *location;

    if (!subject || !line ||
        !succeeds(subject, locate(&subject->delivery, subject->sample.ip, &location)) ||
        !succeeds(subject, location_source(location, &source)))
        return NULL;
    *line = source->frames[0].line;
    return source->frames[0].file;
}

static struct perf_event_attr *get_attr(void *context)
{
    struct plugin_subject *subject = subject_of(context);
    return subject ? &subject->attr : NULL;
}

/* Names live as long as the session, so an answer holds nothing that must be given back. */
static void clean_up_al(void *context, struct perf_dlfilter_al *al)
{
    (void)context;
    (void)al;
}

static const char *get_inlined_function(void *context, __u64 address, uint32_t depth)
{
    struct plugin_subject *subject = subject_of(context);
    const struct source_stack *source;
    struct location *location;

    if (!subject || !succeeds(subject, locate(&subject->delivery, address, &location)) ||
        !succeeds(subject, location_source(location, &source)))
        return NULL;
    return depth < source->count - 1 ? source->frames[depth].function ?: "[unknown]" : NULL;
}

static int32_t stack_lacks_frames(void *context)
{
    struct plugin_subject *subject = subject_of(context);

    if (!subject || !succeeds(subject, plugin_subject_unwind(subject)))
        return -1;

    bool lacks_frames = subject->delivery.stack.cut;
    for (size_t i = 0; i < subject->delivery.stack.depth; i++)
        lacks_frames |= location_is_marker(subject->delivery.stack.frames[i].location);
    return lacks_frames;
}

int plugin_subject_unwind(struct plugin_subject *subject)
{
    if (!subject->is_unwound)
        TRY(resolve_group(subject->delivery.resolver, &subject->delivery, 1, false, true));
    subject->is_unwound = true;
    return 0;
}

const struct perk_dlfilter_fns plugin_own_calls = {get_inlined_function, stack_lacks_frames};

const struct perf_dlfilter_fns plugin_calls = {
    .resolve_ip = resolve_ip,
    .resolve_addr = resolve_addr,
    .args = get_arguments,
    .resolve_address = resolve_address,
    .insn = get_instruction,
    .srcline = get_source_line,
    .attr = get_attr,
    .object_code = read_code,
    .al_cleanup = clean_up_al,
};
