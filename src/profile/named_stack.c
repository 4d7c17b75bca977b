#include "profile/named_stack.h"

#include "profile/skid.h"

enum {
    IS_UNNAMED = 1 /* the first word of an expansion that is one unnamed function */
};

void stack_namer_init(struct stack_namer *namer)
{
    intern_init(&namer->strings, 0);
    intern_init(&namer->functions, 0);
    intern_init(&namer->expansions, 0);
}

void stack_namer_release(struct stack_namer *namer)
{
    intern_release(&namer->strings);
    intern_release(&namer->functions);
    intern_release(&namer->expansions);
    free(namer->by_location);
}

/* `function` has strings of any origin, and no name if its code has none. */
static int push_function(struct stack_namer *namer, struct function function, named_stack *stack)
{
    AUTO_FREE char *label = function.name ? NULL : unnamed_code_label(function.binary);
    const char *name = TRY_MEMORY(function.name ?: label);

    function.is_unnamed = !function.name;
    function.name = TRY_MEMORY(intern_string(&namer->strings, name));
    function.binary = TRY_MEMORY(intern_string(&namer->strings, function.binary));
    const struct function *kept =
        TRY_MEMORY(intern(&namer->functions, &function, sizeof(function)));
    return vec_push(stack, function_id(kept));
}

/* `scratch` is left as it was. */
static int expand(struct stack_namer *namer, uint32_t id, bool inlines, named_stack *scratch,
                  const uint32_t **expansion)
{
    struct location *location = session_location(namer->session, id);
    struct function function = {.binary = binary_spec(location->key.binary)->short_name,
                                .is_kernel = location_is_in_kernel(location)};
    struct location_frames frames;
    size_t start = scratch->count;

    TRY(location_expand(location, inlines ? FRAMES_INLINED : FRAMES_SYMBOL, &frames));
    TRY(vec_push(scratch, !frames.symbol && frames.count == 1 ? IS_UNNAMED : 0));
    for (uint32_t i = frames.count; i-- > 0; function.is_inlined = true) {
        function.name = frames.items[i].function;
        TRY(push_function(namer, function, scratch));
    }
    scratch->count = start;
    *expansion =
        intern(&namer->expansions, scratch->items + start, (1 + frames.count) * sizeof(id));
    atomic_store_explicit(&namer->by_location[id][inlines], *expansion, memory_order_release);
    return *expansion ? 0 : -ENOMEM;
}

int stack_namer_use(struct stack_namer *namer, const struct session *session)
{
    AUTO_VEC named_stack scratch = {0};
    const uint32_t *cut;

    free(TAKE(namer->by_location));
    namer->session = session;
    namer->by_location =
        TRY_MEMORY(mem_zeroed(session_location_count(session), sizeof(*namer->by_location)));
    TRY(expand(namer, session_cut_marker(session).location_id, false, &scratch, &cut));
    namer->cut = intern_at(&namer->functions, cut[1]);
    return 0;
}

/* Frames from `start` on are of the same stack. */
static ALWAYS_INLINE int append_location(struct stack_namer *namer, uint32_t id, bool inlines,
                                         size_t start, named_stack *stack)
{
    const uint32_t *expansion =
        atomic_load_explicit(&namer->by_location[id][inlines], memory_order_acquire);
    if (UNLIKELY(!expansion))
        TRY(expand(namer, id, inlines, stack, &expansion));

    if (expansion[0] == IS_UNNAMED && stack->count > start && *vec_last(stack) == expansion[1])
        return 0;
    for (size_t k = 1; k < intern_key_size(expansion) / sizeof(id); k++)
        TRY(vec_push(stack, expansion[k]));
    return 0;
}

int stack_namer_append(struct stack_namer *namer, const struct profile_row *row, const char *mark,
                       named_stack *stack)
{
    bool inlines = session_shows_inlines(namer->session, row->event);
    struct skid skid;

    if (row->state != WALL_RUNNING && (namer->marks_waits || event_is_wall_time(row->event)))
        TRY(push_function(
            namer,
            (struct function){.binary = wall_state_name(row->state), .marked_state = row->state},
            stack));
    if (row->is_cut)
        TRY(vec_push(stack, function_id(namer->cut)));
    if (mark)
        TRY(push_function(namer, (struct function){.binary = mark}, stack));
    TRY(skid_of_row(namer->session, row, &skid));

    size_t start = stack->count;
    for (uint32_t i = row->depth + 1; i-- > skid.first + !skid.adds_ip;) {
        uint32_t id = i > skid.first ? row->stack[i - 1] : location_id(row->location);
        TRY(append_location(namer, id, inlines, start, stack));
    }
    return 0;
}

uint32_t stack_namer_functions_at(const struct stack_namer *namer, uint32_t location, bool inlines,
                                  const uint32_t **functions)
{
    const uint32_t *expansion = namer->by_location[location][inlines];

    *functions = expansion ? expansion + 1 : NULL;
    return expansion ? intern_key_size(expansion) / (uint32_t)sizeof(*expansion) - 1 : 0;
}

int stack_namer_append_waker(struct stack_namer *namer, const struct waker *waker, bool inlines,
                             named_stack *stack)
{
    if (!waker->thread && waker->kind != WAKER_INTERRUPT)
        return 0;
    AUTO_FREE char *mark =
        TRY_MEMORY(mem_printf("woken by %s", waker->thread ? waker->thread->comm : "an interrupt"));

    TRY(push_function(namer, (struct function){.binary = mark, .marks_waker = true}, stack));
    if (waker->is_cut)
        TRY(vec_push(stack, function_id(namer->cut)));
    for (uint32_t i = waker->depth; i-- > 0;)
        TRY(append_location(namer, waker->stack[i], inlines, 0, stack));
    return 0;
}
