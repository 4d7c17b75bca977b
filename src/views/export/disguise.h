/*
 * Keeps kernel addresses out of exports: one of them undoes the kernel's random layout for as long
 * as the machine is up. Code is given by its offset, and data by a stand-in.
 */
#pragma once

#include "session/session.h"

struct trace_field;
struct trace_printer;

/* Whether the code ran at an address that must not be shown. */
bool location_is_privileged(const struct location *location);

/* Its offset in its binary, also for the kernel. False if only its address is known, and secret. */
bool location_public_offset(const struct location *location, uint64_t *offset);

/* The secret from which stand-ins are made. Workers can share it. */
struct disguise {
    uint64_t key[2];
};

MUST_CHECK int disguise_init(struct disguise *disguise);

/* Equal kernel addresses get equal stand-ins. Any other number stays. */
uint64_t disguise_address(const struct disguise *disguise, uint64_t address);

/* The same for those in an event's name, such as mem:0xffffffff82a4c000. True if it had any. */
bool disguise_name(const struct disguise *disguise, char *name);

/* If `fields`, which may be NULL, hold kernel addresses, points the sample's raw data to `copy`. */
MUST_CHECK int disguise_fields(const struct disguise *disguise, const struct trace_field *fields,
                               struct sample *sample, struct text *copy);

/* As trace_print(). An address that is printed as a name keeps that. */
MUST_CHECK int disguise_print(const struct disguise *disguise, struct trace_printer *printer,
                              const struct delivery *delivery, struct text *out);
