/* Turns records and attrs of the other byte order into this machine's, in place. */
#pragma once

#include "format/header.h"

void swap_attr(void *attr, size_t size);
void swap_record_header(struct record *record);

/*
 * The record's header is already swapped, and `header` has the events it may belong to. Raw
 * tracepoint data, stack copies, features and build-id entries stay as they were written.
 */
void swap_record_body(const struct header *header, struct record *record);
