/*
 * What is known of the frames of some JITs. Without it, an old return address in a frame's unused
 * slots looks like a caller that has no frame pointer, and their stacks would be full of gaps.
 */
#include "machine/unwind/walk.h"

enum {
    MAX_REMEMBERED_SPACES = 1024,
    V8_MAX_FRAME_TYPE = 128,
    LOWEST_HEAP = 1 << 20,
};

enum runtime {
    RUNTIME_OTHER = 1,
    RUNTIME_HOTSPOT,
    RUNTIME_DOTNET,
};

static int look_for_runtime(const struct address_space *space)
{
    CLEANUP(map_release) struct map binaries = {0};

    TRY(address_space_list_binaries(space, &binaries, true));
    map_each(slot, &binaries) {
        const char *name = binary_spec((struct binary *)(uintptr_t)slot->key)->short_name;

        if (starts_with(name, "libjvm.so"))
            return RUNTIME_HOTSPOT;
        if (starts_with(name, "libcoreclr.so"))
            return RUNTIME_DOTNET;
    }
    return RUNTIME_OTHER;
}

static int find_runtime(const struct delivery *delivery)
{
    const struct address_space *space = delivery->thread->user_space;
    struct map *runtimes = &delivery->resolver->runtimes;
    int runtime = (int)map_get(runtimes, space->version);

    if (runtime)
        return runtime;
    TRY(runtime = look_for_runtime(space));
    if (runtimes->count == MAX_REMEMBERED_SPACES)
        map_clear(runtimes);
    TRY(map_put(runtimes, space->version, (uint64_t)runtime));
    return runtime;
}

static bool is_v8_object(uint64_t word)
{
    return word % 4 == 1 && word > LOWEST_HEAP;
}

/*
 * V8 is linked into many programs, so it is known by its frames. Below fp are the context, the
 * function and the number of arguments, or for WebAssembly a type of frame and the instance.
 */
static bool is_v8_frame(const uint64_t below[3])
{
    if (!is_v8_object(below[1]))
        return false;
    return is_v8_object(below[0]) ? below[2] <= UINT16_MAX
                                  : below[0] && below[0] < V8_MAX_FRAME_TYPE && below[0] % 2 == 0;
}

int jit_frame_at_fp(const struct walk *walk, const struct frame *here, const struct frame *caller)
{
    const struct unwind_state *state = &walk->state;
    uint64_t fp = state->registers.values[state->machine->fp];
    uint64_t below[3] = {0};

    for (size_t i = 0; i < COUNT_OF(below); i++)
        stack_copy_read(&state->stack, fp - (i + 1) * state->stack.word_size, &below[i]);
    if (is_v8_frame(below))
        return JIT_FRAME_CHAINED;
    if (!binary_is_jit(here->location->key.binary))
        return JIT_FRAME_UNKNOWN;

    int runtime = find_runtime(walk->delivery);
    TRY(runtime);
    if (runtime != RUNTIME_HOTSPOT)
        return runtime == RUNTIME_DOTNET ? JIT_FRAME_CHAINED : JIT_FRAME_UNKNOWN;

    /*
     * HotSpot always sets fp in the stub that enters Java, and in the interpreter, which puts its
     * caller's sp below. In any other frame it does so for -XX:+PreserveFramePointer.
     */
    bool is_interpreted = below[0] > fp && below[0] - fp <= UINT16_MAX;
    return is_interpreted || !binary_is_jit(caller->location->key.binary) ? JIT_FRAME_MIXED
                                                                          : JIT_FRAME_ALIGNED;
}
