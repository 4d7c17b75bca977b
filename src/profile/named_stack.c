#include "profile/named_stack.h"

#include "profile/skid.h"

/* The functions at one location, as a range of `expansions`. Empty until it has been named. */
struct expansion {
    size_t start;
    uint32_t count;
    bool is_unnamed;
};

struct stack_namer {
    const struct session *session;
    struct intern_table strings;
    struct intern_table functions;
    struct expansion (*by_location)[2]; /* without and with inlined functions */
    named_stack expansions;
};

int stack_namer_new(const struct profile *profile, struct stack_namer **namer)
{
    AUTO(stack_namer) struct stack_namer *made = mem_new(struct stack_namer);
    if (!made)
        return -ENOMEM;

    intern_init(&made->strings, 0);
    intern_init(&made->functions, 0);
    if (profile)
        TRY(stack_namer_use(made, profile));
    *namer = TAKE(made);
    return 0;
}

int stack_namer_use(struct stack_namer *namer, const struct profile *profile)
{
    free(namer->by_location);
    namer->session = profile->session;
    namer->expansions.count = 0;
    namer->by_location =
        mem_zeroed(session_location_count(profile->session), sizeof(*namer->by_location));
    return namer->by_location ? 0 : -ENOMEM;
}

void stack_namer_free(struct stack_namer *namer)
{
    intern_release(&namer->strings);
    intern_release(&namer->functions);
    free(namer->by_location);
    vec_release(&namer->expansions);
    free(namer);
}

static const char *name_after_binary(struct stack_namer *namer, const char *binary)
{
    AUTO_FREE char *name = mem_printf(binary[0] == '[' ? "%s" : "[%s]", binary);
    return name ? intern_string(&namer->strings, name) : NULL;
}

/* `name` is NULL for unnamed code. */
static int add_function(struct stack_namer *namer, const struct location *location,
                        const char *name, bool is_inlined)
{
    const char *binary = binary_spec(location->key.binary)->short_name;
    struct function key = {
        .name = name ? intern_string(&namer->strings, name) : name_after_binary(namer, binary),
        .binary = intern_string(&namer->strings, binary),
        .is_inlined = is_inlined,
        .is_kernel = location->key.cpumode == PERF_RECORD_MISC_KERNEL ||
                     location->key.cpumode == PERF_RECORD_MISC_GUEST_KERNEL,
        .is_unnamed = !name,
    };
    if (!key.name || !key.binary)
        return -ENOMEM;

    const struct function *function = intern(&namer->functions, &key, sizeof(key));
    return function ? vec_push(&namer->expansions, function_id(function)) : -ENOMEM;
}

static int expand(struct stack_namer *namer, struct location *location, bool inlines,
                  struct expansion *expansion)
{
    size_t start = namer->expansions.count;
    const struct source_stack *source = NULL;
    const struct symbol *symbol;

    TRY(location_symbol(location, &symbol));
    if (inlines)
        TRY(location_source(location, &source));

    uint32_t inlined_count = source ? source->count - 1 : 0;
    const char *name = symbol ? symbol->name : NULL;
    if (!name && source)
        name = source->frames[inlined_count].function;

    TRY(add_function(namer, location, name, false));
    for (uint32_t i = inlined_count; i-- > 0;)
        TRY(add_function(namer, location, source->frames[i].function, true));
    *expansion = (struct expansion){start, inlined_count + 1, !name && !inlined_count};
    return 0;
}

int stack_namer_append(struct stack_namer *namer, const struct profile_row *row, named_stack *stack)
{
    bool inlines = session_shows_inlines(namer->session, row->event);
    size_t start = stack->count;
    struct skid skid;

    TRY(skid_of_row(namer->session, row, &skid));
    for (uint32_t i = row->depth + 1; i-- > skid.first + !skid.adds_ip;) {
        uint32_t id = i > skid.first ? row->stack[i - 1] : location_id(row->location);
        struct expansion *expansion = &namer->by_location[id][inlines];
        if (UNLIKELY(!expansion->count))
            TRY(expand(namer, session_location(namer->session, id), inlines, expansion));

        const uint32_t *functions = namer->expansions.items + expansion->start;
        if (expansion->is_unnamed && stack->count > start && *vec_last(stack) == functions[0])
            continue;
        TRY(vec_reserve(stack, expansion->count));
        for (uint32_t k = 0; k < expansion->count; k++)
            stack->items[stack->count++] = functions[k];
    }
    return 0;
}

int stack_namer_append_mark(struct stack_namer *namer, const char *name, named_stack *stack)
{
    struct function key = {name_after_binary(namer, name), intern_string(&namer->strings, name),
                           .is_unnamed = true};
    const struct function *function =
        key.name && key.binary ? intern(&namer->functions, &key, sizeof(key)) : NULL;

    return function ? vec_push(stack, function_id(function)) : -ENOMEM;
}

uint32_t stack_namer_function_count(const struct stack_namer *namer)
{
    return intern_count(&namer->functions);
}

const struct function *stack_namer_function(const struct stack_namer *namer, uint32_t id)
{
    return intern_at(&namer->functions, id);
}
