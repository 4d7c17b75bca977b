/* One file of a JIT, held open so that it can be recorded whatever happens to its name. */
#include "record/keep/jit_runtime.h"

#include "base/clock.h"
#include "base/hash.h"
#include "format/early_attachments.h"
#include "symbols/attachments.h"

#include <limits.h>

enum {
    TAIL_SIZE = 4096,
};

_Static_assert(JIT_PIECE_SIZE + 3 * PATH_MAX < EARLY_ATTACHMENTS_MAX_SIZE,
               "a piece fits in a record, with its name twice and what zstd may add");

void jit_copy_release(struct jit_copy *copy)
{
    free(copy->name);
    close_variable(&copy->fd);
}

void jit_copy_forget_sent(struct jit_copy *copy)
{
    copy->sent_size = copy->sent_time = 0;
}

void jit_copy_hold(struct jit_copy *copy, int fd)
{
    close_variable(&copy->fd);
    copy->fd = fd;
    jit_copy_forget_sent(copy);
}

bool jit_copy_has_news(const struct jit_copy *copy, const struct stat *status)
{
    return (uint64_t)status->st_size != copy->sent_size ||
           timespec_ns(status->st_mtim) != copy->sent_time;
}

uint64_t jit_copy_hash_tail(const struct jit_copy *copy, uint64_t size)
{
    char tail[TAIL_SIZE];
    size_t length = MIN(size, sizeof(tail));
    ssize_t found = pread(copy->fd, tail, length, (off_t)(size - length));

    return hash_bytes(tail, (size_t)MAX(found, 0));
}

static int send_piece(struct jit_copy *copy, const char *bytes, size_t size, struct text *records)
{
    AUTO_TEXT struct text list = {0};

    if (!copy->sent_size)
        attachments_start_afresh(&list, copy->name);
    TRY(attachments_add_bytes(&list, copy->name, bytes, size));
    early_attachments_encode(records, &list);
    copy->sent_size += size;
    return text_status(records);
}

int jit_copy_send(struct jit_copy *copy, const struct stat *status, size_t *allowance,
                  struct text *records)
{
    AUTO_FREE char *piece = TRY_MEMORY(mem_alloc(JIT_PIECE_SIZE));

    if (copy->sent_size && jit_copy_hash_tail(copy, copy->sent_size) != copy->sent_tail_hash)
        jit_copy_forget_sent(copy);
    while (*allowance) {
        ssize_t size =
            pread(copy->fd, piece, MIN(*allowance, JIT_PIECE_SIZE), (off_t)copy->sent_size);
        if (size <= 0) {
            copy->sent_time = timespec_ns(status->st_mtim);
            break;
        }
        TRY(send_piece(copy, piece, (size_t)size, records));
        *allowance -= (size_t)size;
    }
    copy->sent_tail_hash = jit_copy_hash_tail(copy, copy->sent_size);
    return 0;
}
