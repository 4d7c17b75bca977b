/* Turns records and attrs of the other byte order into this machine's, in place. */
#pragma once

#include "format/header.h"

/*
 * A shape lists fields: 2, 4 and 8 are numbers, 's' a string after its size, '.' a byte to leave,
 * and 'b' an attr's word of bit fields. "n(...)" is a count and so many of what the brackets hold;
 * "c(...)" has one for each of `cpus`, and "*(...)" goes on to the end. Further bytes stay as is.
 */
void swap_by_shape(void *bytes, size_t size, const char *shape, uint32_t cpus);

void swap_attr(void *attr, size_t size);
void swap_record_header(struct record *record);

/*
 * The record's header is already swapped, and `header` has the events it may belong to. Raw
 * tracepoint data, stack copies, features and build-id entries stay as they were written.
 */
void swap_record_body(const struct header *header, struct record *record);
