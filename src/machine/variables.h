/* From an address of static data to the file that defines it, and to its variable there. */
#pragma once

#include "machine/address_space.h"
#include "machine/delivery.h"
#include "symbols/dwarf_types.h"

/*
 * Yields the program or library whose loaded image may hold the address, .bss included, or NULL.
 * The recording must have the mappings of data, from the one of the file's start on.
 */
MUST_CHECK int address_space_find_linked(const struct address_space *space, uint64_t address,
                                         struct binary **binary, uint64_t *link_address);

/* The same for an address of the thread's process or of the kernel, which stays as it is. */
MUST_CHECK int thread_find_linked(const struct thread_state *thread, uint64_t address,
                                  struct binary **binary, uint64_t *link_address);
