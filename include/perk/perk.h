/* All of libperk's public API. */
#ifndef PERK_PERK_H
#define PERK_PERK_H

#include <perk/base.h>
#include <perk/hooks.h>
#include <perk/simulator.h>

#endif
