/* The flags of the flight recorder and of rotation. */
#pragma once

#include "cli/flags.h"
#include "record/flight/flight.h"

/* The options of this group are a struct flight_options. */
extern const struct flag flight_flags[];

/* Makes SIGUSR2 a trigger from now on, and has each file with a timestamp announced. */
void flight_flags_connect(struct flight_options *options, bool is_quiet);
