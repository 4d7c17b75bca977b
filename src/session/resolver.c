#include "session/resolver.h"

#include "session/unwind.h"

int resolver_new(const struct resolver_setup *setup, struct resolver **resolver)
{
    if (!(*resolver = mem_new(struct resolver)))
        return -ENOMEM;
    (*resolver)->setup = *setup;
    return 0;
}

void resolver_free(struct resolver *resolver)
{
    vec_release(&resolver->frames);
    free(resolver);
}

int resolver_look_up(struct resolver *resolver, const struct address_space *space,
                     struct location_key unmapped, struct resolved_address *entry)
{
    uint64_t address = unmapped.offset;
    const struct mapping *mapping = space ? address_space_find(space, address) : NULL;
    struct location_key key = unmapped;

    key.binary = mapping ? mapping->binary : resolver->setup.unknown_binary;
    if (mapping)
        key.offset = address - mapping->start + mapping->offset;
    else
        key.follows_call = false;

    struct location *location = intern(resolver->setup.locations, &key, sizeof(key));
    if (!location)
        return -ENOMEM;

    uint64_t tag = !space ? 0 : mapping ? space->lineage : space->version;
    *entry = (struct resolved_address){address, tag * 2 + unmapped.follows_call, location};
    return 0;
}

static unsigned cpumode_of_context(uint64_t marker)
{
    switch (marker) {
    case PERF_CONTEXT_KERNEL:
        return PERF_RECORD_MISC_KERNEL;
    case PERF_CONTEXT_USER:
        return PERF_RECORD_MISC_USER;
    case PERF_CONTEXT_HV:
        return PERF_RECORD_MISC_HYPERVISOR;
    case PERF_CONTEXT_GUEST_KERNEL:
        return PERF_RECORD_MISC_GUEST_KERNEL;
    case PERF_CONTEXT_GUEST_USER:
        return PERF_RECORD_MISC_GUEST_USER;
    default:
        return PERF_RECORD_MISC_CPUMODE_UNKNOWN;
    }
}

/* Sets `has_user_frames` if the kernel has walked the user stack. */
static int resolve_callchain(const struct delivery *delivery, struct frames *frames,
                             bool *has_user_frames)
{
    const struct sample *sample = &delivery->sample;
    struct resolver *resolver = delivery->resolver;
    const struct address_space *user_space = delivery->thread->user_space;
    unsigned cpumode = PERF_RECORD_MISC_USER;
    size_t count = 0;

    /* Kernel chains run through interrupts, so their entries cannot be taken for return addresses.
     */
    bool follows_call = false;

    TRY(vec_reserve(frames, sample->callchain_count));
    for (uint32_t i = 0; i < sample->callchain_count && count < resolver->setup.max_frames; i++) {
        uint64_t address = sample->callchain[i];
        if (address >= PERF_CONTEXT_MAX) {
            cpumode = cpumode_of_context(address);
            continue;
        }
        struct frame *frame = &frames->items[count++];
        frame->address = address;
        if (cpumode == PERF_RECORD_MISC_USER) {
            TRY(resolve_in_space(resolver, user_space, cpumode, address, follows_call,
                                 &frame->location));
            follows_call = true;
        } else {
            TRY(resolve_address(delivery, cpumode, address, &frame->location));
        }
    }
    frames->count = count;
    *has_user_frames = follows_call;
    return 0;
}

int resolve_stack(const struct delivery *delivery, const struct frames **frames)
{
    struct resolver *resolver = delivery->resolver;
    struct frames *stack = &resolver->frames;
    bool has_user_frames;

    stack->count = 0;
    stack->cut = false;
    *frames = stack;
    TRY(resolve_callchain(delivery, stack, &has_user_frames));

    /* Until a new program has a mapping, the registers still belong to the one that called exec. */
    if (has_user_frames || !event_has_stack_copies(delivery->sample.event) ||
        !delivery->thread->user_space->root)
        return 0;
    return unwind_user_stack(delivery, resolver->setup.elf_machine, resolver->setup.max_frames,
                             stack);
}
