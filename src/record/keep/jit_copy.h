/* One file of a JIT, held open so that it can go into the recording whatever happens to its name.
 */
#pragma once

#include "base/text.h"

#include <sys/stat.h>

enum {
    JIT_PIECE_SIZE = 48 << 10
};

struct jit_copy {
    char *name; /* among the attachments */
    int fd;     /* -1 while there is no such file */
    bool is_packed;

    /* How far the recording that is being written has it. */
    uint64_t sent_size;
    uint64_t sent_time; /* of its last change, once all is sent */
    uint64_t sent_tail_hash;
};

void jit_copy_release(struct jit_copy *copy);

/* Takes `fd` in place of the file that it had. */
void jit_copy_hold(struct jit_copy *copy, int fd);

/* The next file that is written has nothing of it yet. */
void jit_copy_forget_sent(struct jit_copy *copy);

/* Of the bytes that end at `size`. It tells a file that was written anew from one that grew. */
uint64_t jit_copy_hash_tail(const struct jit_copy *copy, uint64_t size);

bool jit_copy_has_news(const struct jit_copy *copy, const struct stat *status);

/* Appends records with what is new, of at most `*allowance` bytes, which it counts down. */
MUST_CHECK int jit_copy_send(struct jit_copy *copy, const struct stat *status, size_t *allowance,
                             struct text *records);
