/* Gives the decoder the code of whichever thread ran in a queue at the time. */
#include "session/trace/pt/pt_trace.h"
#include "session/trace/thread_code.h"

static int read_code(const struct code_provider *provider, uint64_t context_id, uint64_t address,
                     uint8_t *bytes, size_t size)
{
    const struct queue_code *code = CONTAINER_OF(provider, struct queue_code, provider);
    return thread_code_read(code->schedule, code_context_thread(context_id), provider->kernel_start,
                            address, bytes, size);
}

struct code_context code_context_of(const struct thread_state *thread)
{
    return (struct code_context){(uintptr_t)thread,
                                 {thread->user_space->version, thread->kernel_space->version}};
}

static uint64_t time_of(const struct queue_code *code, uint64_t tsc)
{
    return code->conversion && tsc ? tsc_to_ns(code->conversion, tsc) : code->fixed_time;
}

static bool was_patched(const struct code_provider *provider, uint64_t context_id, uint64_t tsc)
{
    const struct queue_code *code = CONTAINER_OF(provider, struct queue_code, provider);
    return schedule_patch_count(code->schedule, time_of(code, tsc)) >
           code_context_thread(context_id)->kernel_space->patch_count;
}

static int find_context(const struct code_provider *provider, uint64_t tsc, uint64_t missing,
                        struct code_context *context)
{
    const struct queue_code *code = CONTAINER_OF(provider, struct queue_code, provider);
    uint64_t time = time_of(code, tsc);
    int32_t tid = code->cpu < 0 ? -1 : schedule_tid_on(code->schedule, code->cpu, time);
    const struct thread_state *thread;

    TRY(schedule_state_at(code->schedule, tid == -1 ? code->tid : tid, time, missing, &thread));
    *context = code_context_of(thread);
    return 0;
}

void queue_code_connect(struct queue_code *code)
{
    code->provider.read = read_code;
    code->provider.find_context = find_context;
    code->provider.was_patched = code->schedule->patches.list.count ? was_patched : NULL;
}
