#include "session/trace/queue_code.h"

static int read_code(const struct code_provider *provider, uint64_t context_id, uint64_t address,
                     uint8_t *bytes, size_t size)
{
    const struct thread_state *thread = context_thread(context_id);
    return address_space_read(address >= provider->kernel_start ? thread->kernel_space
                                                                : thread->user_space,
                              address, bytes, size);
}

struct code_context context_of(const struct thread_state *thread)
{
    return (struct code_context){(uintptr_t)thread,
                                 {thread->user_space->version, thread->kernel_space->version}};
}

static int find_context(const struct code_provider *provider, uint64_t tsc, uint64_t missing,
                        struct code_context *context)
{
    const struct queue_code *code = CONTAINER_OF(provider, struct queue_code, provider);
    uint64_t time = code->conversion && tsc ? tsc_to_ns(code->conversion, tsc) : code->fixed_time;
    int32_t tid = code->cpu < 0 ? -1 : history_tid_on(code->history, code->cpu, time);
    const struct thread_state *thread;

    TRY(history_state_at(code->history, tid == -1 ? code->tid : tid, time, missing, &thread));
    *context = context_of(thread);
    return 0;
}

void queue_code_connect(struct queue_code *code)
{
    code->provider.read = read_code;
    code->provider.find_context = find_context;
}
