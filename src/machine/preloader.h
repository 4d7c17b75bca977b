/*
 * Loads a binary's tables on a thread of its own from the moment that an address in it is seen.
 * Otherwise all workers would wait for one binary at a time, or all loading for the last sample.
 */
#pragma once

#include "machine/location.h"

struct preloader;

MUST_CHECK int preloader_new(unsigned threads, struct preloader **preloader);

/* It loads nothing until it is told to. No thread may be making an offer. */
void preloader_want(struct preloader *preloader, bool names, bool sources);

/* Waits for the loads that have begun, and starts no more. No thread may be making an offer. */
void preloader_stop(struct preloader *preloader);
void preloader_free(struct preloader *preloader);

/*
 * Any thread may call it. Only the first location in each binary has an effect. A failure is not
 * reported, since whoever needs the names meets it again.
 */
void preloader_offer(struct preloader *preloader, struct location *location);
