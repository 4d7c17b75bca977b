/*
 * A stream for plugins to print to, which a program makes its `stdout`. Plugins run ahead of the
 * workers that format the samples, so what they print is held until its place comes.
 */
#pragma once

#include "base/file.h"

#include <stdio.h>

/* Set the sink and zero the rest. It must not move, and lives as long as the stream. */
struct plugin_output {
    struct sink sink; /* for what is not held */
    FILE *stream;
    struct text *holder;        /* NULL while nothing is held */
    struct plugin_chain *chain; /* whose filters print what is held */
    int failure;                /* of the sink */
};

MUST_CHECK int plugin_output_open(struct plugin_output *output);

/* Empties the stream's buffer. Fails if any write so far has. */
MUST_CHECK int plugin_output_flush(struct plugin_output *output);
