/* Turns addresses into locations. Each worker has a resolver, with a cache of its own. */
#pragma once

#include "session/address_space.h"
#include "session/session.h"

enum {
    RESOLVER_CACHE_BITS = 14
};

/* What the resolvers of a session share. */
struct resolver_setup {
    struct intern_table *locations;
    struct binary *unknown_binary;
    unsigned elf_machine; /* of the recorded kernel */
    size_t max_frames;
};

struct resolved_address {
    uint64_t address;
    uint64_t tag; /* the space's lineage, or its version if unmapped; doubled, plus follows_call */
    struct location *location;
};

struct resolver {
    struct resolver_setup setup;
    struct frames frames;
    struct resolved_address cache[1 << RESOLVER_CACHE_BITS];
};

MUST_CHECK int resolver_new(const struct resolver_setup *setup, struct resolver **resolver);
void resolver_free(struct resolver *resolver);

/* The slow half of resolve_in_space(). `space` may be NULL. */
MUST_CHECK int resolver_look_up(struct resolver *resolver, const struct address_space *space,
                                struct location_key unmapped, struct resolved_address *entry);

MUST_CHECK static inline int resolve_in_space(struct resolver *resolver,
                                              const struct address_space *space, unsigned cpumode,
                                              uint64_t address, bool follows_call,
                                              struct location **location)
{
    uint64_t tag = space->lineage * 2 + follows_call;
    uint64_t spread = (address + (tag << 12)) * 0x9e3779b97f4a7c15U;
    struct resolved_address *entry = &resolver->cache[spread >> (64 - RESOLVER_CACHE_BITS)];

    if (UNLIKELY(entry->address != address ||
                 (entry->tag != tag && entry->tag != space->version * 2 + follows_call)))
        TRY(resolver_look_up(resolver, space,
                             (struct location_key){NULL, address, cpumode, follows_call}, entry));
    *location = entry->location;
    return 0;
}

/* Any address of the sample's process or of the kernel, as `cpumode` says. */
MUST_CHECK static inline int resolve_address(const struct delivery *delivery, unsigned cpumode,
                                             uint64_t address, struct location **location)
{
    const struct thread_state *thread = delivery->thread;

    if (UNLIKELY(cpumode != PERF_RECORD_MISC_USER && cpumode != PERF_RECORD_MISC_KERNEL)) {
        struct resolved_address uncached;
        TRY(resolver_look_up(delivery->resolver, NULL,
                             (struct location_key){NULL, address, cpumode, false}, &uncached));
        *location = uncached.location;
        return 0;
    }
    return resolve_in_space(delivery->resolver,
                            cpumode == PERF_RECORD_MISC_USER ? thread->user_space
                                                             : thread->kernel_space,
                            cpumode, address, false, location);
}

/* Where the sample's own ip is. */
MUST_CHECK static inline int resolve_ip(const struct delivery *delivery, struct location **location)
{
    return resolve_address(delivery, sample_cpumode(&delivery->sample), delivery->sample.ip,
                           location);
}

/* The sample's call stack, which may be empty. It is valid until the worker's next sample. */
MUST_CHECK int resolve_stack(const struct delivery *delivery, const struct frames **frames);
