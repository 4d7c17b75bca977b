/*
 * A trace has the same few lines over and over. What follows the heading depends only on the
 * branch, so a line is two copies.
 */
#include "machine/address_space.h"
#include "views/script/fields.h"

enum {
    TAIL_SLOTS = 1 << 13,
    TAIL_TEXT_LIMIT = 4 << 20,
};

/* All that follows the heading. */
struct tail {
    struct tail_key {
        uint64_t ip;
        uint64_t addr;
        uint64_t flow;
        uint64_t origin;
        uint64_t user_version;
        uint64_t kernel_version;
    } key;
    struct rendered piece;
};

static int render_tail(const struct line *line, struct script_worker *worker, struct tail *tail)
{
    struct text *text = &worker->tail_texts.text;

    if (text->size > TAIL_TEXT_LIMIT) {
        memset(worker->tails, 0, TAIL_SLOTS * sizeof(*tail));
        text->size = 0;
    }
    size_t start = text->size;
    TRY(print_resolved(line, text));
    return rendered_finish(&worker->tail_texts, &tail->piece, start);
}

static inline uint64_t version_of(const struct address_space *space)
{
    return space ? space->version : 0;
}

int repeats_print(const struct line *line)
{
    const struct sample *sample = &line->delivery->sample;
    const struct thread_state *thread = line->delivery->thread;
    struct script_worker *worker = line->worker;

    TRY(heading_print(line));
    if (UNLIKELY(line->plan->fields & FIELD(IPC) && sample->ipc_cycles))
        return print_resolved(line, line->output);
    if (UNLIKELY(!worker->tails))
        worker->tails = TRY_MEMORY(mem_aligned(TAIL_SLOTS, sizeof(struct tail)));

    struct tail_key key = {sample->ip,
                           sample->addr,
                           (uint64_t)sample->flow.call_depth << 32 |
                               (uint64_t)sample->flow.instruction_length << 24 | sample->flow.flags,
                           (uint64_t)sample->event->index << 16 | sample->misc,
                           version_of(thread->user_space),
                           version_of(thread->kernel_space)};
    struct tail *tail =
        &worker->tails[hash_u64(key.ip ^ key.addr << 20 ^ key.flow << 8 ^ key.user_version << 48) %
                       TAIL_SLOTS];
    const struct tail_key *known = &tail->key;

    if (UNLIKELY(key.ip != known->ip || key.addr != known->addr || key.flow != known->flow ||
                 key.origin != known->origin || key.user_version != known->user_version ||
                 key.kernel_version != known->kernel_version || !tail->piece.size)) {
        TRY(render_tail(line, worker, tail));
        tail->key = key;
    }
    rendered_copy(&worker->tail_texts, &tail->piece, line->output);
    return 0;
}
