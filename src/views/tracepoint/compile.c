/* Turns what libtraceevent has parsed into a program. Each step yields NULL where it cannot. */
#include "build_options.h"
#include "views/tracepoint/program.h"

#if HAVE_LIBTRACEEVENT

#include <ctype.h>
#include <traceevent/event-parse.h>

enum {
    MAX_DEPTH = 64,
    MAX_WIDTH = 4096,
};

struct compiler {
    struct tep_event *event;
    struct arena *arena;
};

typedef const struct trace_node *node_compiler(const struct compiler *compiler,
                                               const struct tep_print_arg *arg, unsigned depth);
static node_compiler compile_number, compile_string;

static const struct trace_node *keep(const struct compiler *compiler, struct trace_node node)
{
    return arena_copy(compiler->arena, &node, sizeof(node));
}

static const struct trace_node *constant(const struct compiler *compiler, uint64_t value)
{
    return keep(compiler, (struct trace_node){TRACE_CONSTANT, .value = value});
}

static const struct trace_node *binary(const struct compiler *compiler,
                                       enum trace_operation operation, const struct trace_node *a,
                                       const struct trace_node *b)
{
    if (!a || !b)
        return NULL;
    if (operation == TRACE_BIT_AND && b->operation == TRACE_CONSTANT && b->value == UINT64_MAX)
        return a;
    if (a->operation == TRACE_CONSTANT && b->operation == TRACE_CONSTANT)
        return constant(compiler, trace_combine(operation, a->value, b->value));
    return keep(compiler, (struct trace_node){operation, .operands = {a, b}});
}

static const struct trace_node *of_field(const struct compiler *compiler,
                                         enum trace_operation operation,
                                         const struct tep_format_field *field)
{
    if (!field)
        return NULL;

    struct trace_node node = {operation, (uint32_t)field->offset, (uint32_t)field->size};
    if (field->flags & TEP_FIELD_IS_RELATIVE)
        node.value = (uint64_t)node.offset + node.size;
    return keep(compiler, node);
}

/* The format's own strings are made safe to show once, here. */
static const char *keep_text(const struct compiler *compiler, const char *text, size_t size)
{
    AUTO_TEXT struct text shown = {0};

    trace_add_text(&shown, text ?: "", size, true);
    const char *string = text_string(&shown);
    char *kept = shown.failed ? NULL : arena_alloc(compiler->arena, shown.size + TRACE_TEXT_BLOCK);
    return kept ? memcpy(kept, string, shown.size) : NULL;
}

/* A cast only drops bits; it never extends a sign. */
static uint64_t mask_of_type(const char *type)
{
    static const struct {
        const char *names[3];
        uint64_t mask;
    } types[] = {
        {{"u8", "s8", "char"}, UINT8_MAX},
        {{"u16", "s16", "short"}, UINT16_MAX},
        {{"u32", "s32", "int"}, UINT32_MAX},
    };

    type += starts_with(type, "unsigned ") ? strlen("unsigned ") : 0;
    for (size_t i = 0; i < COUNT_OF(types); i++)
        for (size_t j = 0; j < COUNT_OF(types[i].names); j++)
            if (strcmp(type, types[i].names[j]) == 0)
                return types[i].mask;
    return UINT64_MAX;
}

static const struct trace_node *compile_choice(const struct compiler *compiler,
                                               const struct tep_print_arg_op *op, unsigned depth,
                                               node_compiler *compile)
{
    if (strcmp(op->op, "?") != 0 || !op->right || op->right->type != TEP_PRINT_OP)
        return NULL;

    struct trace_node node = {TRACE_CHOICE,
                              .operands = {compile_number(compiler, op->left, depth),
                                           compile(compiler, op->right->op.left, depth),
                                           compile(compiler, op->right->op.right, depth)}};
    return node.operands[0] && node.operands[1] && node.operands[2] ? keep(compiler, node) : NULL;
}

static const struct trace_node *compile_element(const struct compiler *compiler,
                                                const struct tep_print_arg_op *op, unsigned depth)
{
    if (!op->left || op->left->type != TEP_PRINT_FIELD)
        return NULL;

    const struct tep_format_field *field =
        tep_find_any_field(compiler->event, op->left->field.name);
    const struct trace_node *index = compile_number(compiler, op->right, depth);
    if (!field || !index)
        return NULL;
    if (index->operation == TRACE_CONSTANT && index->value < field->arraylen) {
        uint32_t offset = (uint32_t)field->offset + (uint32_t)index->value * field->elementsize;
        return keep(compiler, (struct trace_node){TRACE_FIELD, offset, field->elementsize});
    }
    return keep(compiler, (struct trace_node){TRACE_ELEMENT, (uint32_t)field->offset,
                                              field->elementsize, .operands = {index}});
}

static const struct trace_node *compile_operator(const struct compiler *compiler,
                                                 const struct tep_print_arg_op *op, unsigned depth)
{
    /* In the order of the operations, from TRACE_NOT on. */
    static const char *const spellings[] = {"!",  "~",  "|",  "&",  "^", "||", "&&",
                                            "<<", ">>", "==", "!=", "<", "<=", ">",
                                            ">=", "+",  "-",  "*",  "/", "%"};

    for (unsigned i = 0; i < COUNT_OF(spellings); i++)
        if (strcmp(op->op, spellings[i]) == 0)
            return binary(compiler, TRACE_NOT + i, compile_number(compiler, op->left, depth),
                          compile_number(compiler, op->right, depth));
    if (strcmp(op->op, "[") == 0)
        return compile_element(compiler, op, depth);
    return compile_choice(compiler, op, depth, compile_number);
}

static const struct trace_node *compile_number(const struct compiler *compiler,
                                               const struct tep_print_arg *arg, unsigned depth)
{
    if (!arg || depth++ == MAX_DEPTH)
        return NULL;

    switch (arg->type) {
    case TEP_PRINT_NULL:
        return constant(compiler, 0);
    case TEP_PRINT_ATOM:
        return constant(compiler, strtoull(arg->atom.atom, NULL, 0));
    case TEP_PRINT_FIELD:
        return of_field(compiler, TRACE_FIELD,
                        tep_find_any_field(compiler->event, arg->field.name));
    case TEP_PRINT_TYPE:
        return binary(compiler, TRACE_BIT_AND, compile_number(compiler, arg->typecast.item, depth),
                      constant(compiler, mask_of_type(arg->typecast.type)));
    case TEP_PRINT_DYNAMIC_ARRAY_LEN:
        return binary(compiler, TRACE_SHIFT_RIGHT,
                      of_field(compiler, TRACE_FIELD, arg->dynarray.field), constant(compiler, 16));
    case TEP_PRINT_OP:
        return compile_operator(compiler, &arg->op, depth);
    default:
        return NULL;
    }
}

static const struct trace_node *compile_names(const struct compiler *compiler,
                                              struct trace_node node,
                                              const struct tep_print_flag_sym *list)
{
    for (const struct tep_print_flag_sym *each = list; each; each = each->next)
        node.name_count++;

    struct trace_name *names = arena_array(compiler->arena, node.name_count, sizeof(*names));
    if (!names || !node.text || !node.operands[0])
        return NULL;
    node.names = names;
    for (; list; list = list->next, names++) {
        /* Old kernels leave these as words, whose values the library knows. */
        if (!list->value || ends_with(list->value, "_SOFTIRQ") ||
            starts_with(list->value, "HRTIMER_"))
            return NULL;
        names->value =
            isdigit((unsigned char)*list->value) ? strtoull(list->value, NULL, 0) : UINT64_MAX;
        if (!(names->text = keep_text(compiler, list->str, SIZE_MAX)))
            return NULL;
    }
    return keep(compiler, node);
}

static const struct trace_node *compile_string_field(const struct compiler *compiler,
                                                     const char *name)
{
    const struct tep_format_field *field = tep_find_any_field(compiler->event, name);
    bool is_pointer = field && !(field->flags & TEP_FIELD_IS_ARRAY) &&
                      field->size == tep_get_long_size(compiler->event->tep);

    return of_field(compiler, is_pointer ? TRACE_KERNEL_STRING : TRACE_INLINE_STRING, field);
}

static const struct trace_node *compile_string(const struct compiler *compiler,
                                               const struct tep_print_arg *arg, unsigned depth)
{
    struct trace_node node = {TRACE_LITERAL, .text = ""};

    if (!arg || depth++ == MAX_DEPTH)
        return NULL;

    switch (arg->type) {
    case TEP_PRINT_ATOM:
        node.text = keep_text(compiler, arg->atom.atom, SIZE_MAX);
        return node.text ? keep(compiler, node) : NULL;
    case TEP_PRINT_TYPE: /* a null pointer, in practice */
        return keep(compiler, node);
    case TEP_PRINT_FIELD:
        return compile_string_field(compiler, arg->field.name);
    case TEP_PRINT_STRING:
        return of_field(compiler, TRACE_LOCATED_STRING,
                        tep_find_any_field(compiler->event, arg->string.string));
    case TEP_PRINT_FLAGS:
        node.operation = TRACE_FLAGS;
        node.text = keep_text(compiler, arg->flags.delim, SIZE_MAX);
        node.operands[0] = compile_number(compiler, arg->flags.field, depth);
        return compile_names(compiler, node, arg->flags.flags);
    case TEP_PRINT_SYMBOL:
        node.operation = TRACE_SYMBOLIC;
        node.operands[0] = compile_number(compiler, arg->symbol.field, depth);
        return compile_names(compiler, node, arg->symbol.symbols);
    case TEP_PRINT_OP:
        return compile_choice(compiler, &arg->op, depth, compile_string);
    default:
        return NULL;
    }
}

/* Takes the text up to the next conversion. Returns the rest. */
static const char *take_text(const struct compiler *compiler, const char *format,
                             struct trace_step *step)
{
    AUTO_TEXT struct text text = {0};

    for (; *format && (*format != '%' || format[1] == '%'); format++) {
        bool is_escape = *format == '\\' && format[1];
        format += is_escape || *format == '%';
        if (is_escape && (*format == 'n' || *format == 't'))
            text_add_char(&text, *format == 'n' ? '\n' : '\t');
        else
            text_add_char(&text, *format);
    }
    step->text = keep_text(compiler, text_string(&text), SIZE_MAX);
    if (!step->text || text.failed)
        return NULL;
    step->text_size = strlen(step->text);
    return format;
}

static const char *take_pointer_conversion(const char *format, struct trace_step *step)
{
    step->bits = 0;
    if (*format && strchr("MmIiUh", *format))
        return NULL;
    if (!*format || !strchr("SFsf", *format))
        return format;
    step->conversion = isupper((unsigned char)*format) ? 'S' : 'f';
    return format + 1;
}

/* Takes what follows a percent sign. Returns the rest. */
static const char *take_conversion(const char *format, struct trace_step *step)
{
    for (; *format && strchr("0-#", *format); format++) {
        step->pads_with_zeros |= *format == '0';
        step->aligns_left |= *format == '-';
        step->shows_base |= *format == '#';
    }
    for (int digits = 0; digits < 2 && isdigit((unsigned char)*format); digits++)
        step->width = (uint8_t)(step->width * 10 + *format++ - '0');
    for (step->bits = 32; *format && strchr("hlLzZ", *format); format++)
        step->bits = *format == 'h' ? MAX(step->bits / 2, 8) : 64;

    step->conversion = (char)(*format == 'i' ? 'd' : *format);
    if (*format == 'p')
        return take_pointer_conversion(format + 1, step);
    return *format && strchr("diuxXos", *format) ? format + 1 : NULL;
}

const struct trace_step *trace_program_compile(struct tep_event *event, struct arena *arena)
{
    const struct compiler compiler = {event, arena};
    const struct tep_print_arg *arg = event->print_fmt.args;
    const char *format = event->print_fmt.format;
    const struct trace_step *first = NULL;

    if (!format || event->flags & (TEP_EVENT_FL_FAILED | TEP_EVENT_FL_ISFTRACE))
        return NULL;
    for (const struct trace_step **link = &first; *format; arg = arg->next) {
        struct trace_step *step = arena_new(arena, struct trace_step);
        if (!step || !(format = take_text(&compiler, format, step)))
            return NULL;
        *link = step;
        link = &step->next;
        if (!*format)
            break;
        if (!arg || !(format = take_conversion(format + 1, step)))
            return NULL;
        step->argument =
            (step->conversion == 's' ? compile_string : compile_number)(&compiler, arg, 0);
        if (!step->argument)
            return NULL;
    }
    return first;
}

static const struct trace_node *guard(const struct compiler *compiler,
                                      const struct tep_print_arg *arg);

static const struct trace_node *guard_limit(const struct compiler *compiler,
                                            const struct tep_print_arg *arg, uint64_t limit)
{
    return binary(
        compiler, TRACE_AND, guard(compiler, arg),
        binary(compiler, TRACE_LESS, compile_number(compiler, arg, 0), constant(compiler, limit)));
}

static const struct trace_node *guard_operator(const struct compiler *compiler,
                                               const struct tep_print_arg_op *op)
{
    const struct trace_node *left = guard(compiler, op->left), *condition;

    if (strcmp(op->op, "[") == 0)
        return binary(compiler, TRACE_AND, left,
                      guard_limit(compiler, op->right, TRACE_MAX_REACH / sizeof(uint64_t)));
    if (strcmp(op->op, "/") == 0 || strcmp(op->op, "%") == 0)
        left = binary(compiler, TRACE_AND, left, compile_number(compiler, op->right, 0));

    /* As in `count ? total / count : 0`, only the branch that is taken matters. */
    if (strcmp(op->op, "?") == 0 && op->right && op->right->type == TEP_PRINT_OP &&
        (condition = compile_number(compiler, op->left, 0))) {
        struct trace_node choice = {TRACE_CHOICE,
                                    .operands = {condition, guard(compiler, op->right->op.left),
                                                 guard(compiler, op->right->op.right)}};
        bool is_whole = choice.operands[1] && choice.operands[2];
        return binary(compiler, TRACE_AND, left, is_whole ? keep(compiler, choice) : NULL);
    }
    return binary(compiler, TRACE_AND, left, guard(compiler, op->right));
}

static const struct trace_node *guard(const struct compiler *compiler,
                                      const struct tep_print_arg *arg)
{
    if (!arg)
        return constant(compiler, true);

    switch (arg->type) {
    case TEP_PRINT_FIELD:
        return constant(compiler, tep_find_any_field(compiler->event, arg->field.name) != NULL);
    case TEP_PRINT_TYPE:
        return guard(compiler, arg->typecast.item);
    case TEP_PRINT_FLAGS:
        return guard(compiler, arg->flags.field);
    case TEP_PRINT_SYMBOL:
        return guard(compiler, arg->symbol.field);
    case TEP_PRINT_HEX:
    case TEP_PRINT_HEX_STR:
        return guard_limit(compiler, arg->hex.size, TRACE_MAX_REACH);
    case TEP_PRINT_INT_ARRAY:
        return binary(
            compiler, TRACE_AND, guard(compiler, arg->int_array.el_size),
            guard_limit(compiler, arg->int_array.count, TRACE_MAX_REACH / sizeof(uint64_t)));
    case TEP_PRINT_OP:
        return guard_operator(compiler, &arg->op);
    default:
        return constant(compiler, true);
    }
}

/* printf pads to any width, and a record or the format can ask for gigabytes. A negative one
 * crashes the library. */
static const struct trace_node *guard_widths(const struct compiler *compiler)
{
    const struct tep_print_arg *arg = compiler->event->print_fmt.args;
    const struct trace_node *all = constant(compiler, true);

    for (const char *next = compiler->event->print_fmt.format;
         next && (next = strchr(next, '%'));) {
        const char *end = next + 1 + strspn(next + 1, "#-.*0123456789hlLzZ");

        for (next++; next < end; next++) {
            bool only_cuts = next[-1] == '.' && *end == 's';
            if (isdigit((unsigned char)*next) && !isdigit((unsigned char)next[-1]) && !only_cuts &&
                strtoull(next, NULL, 10) > MAX_WIDTH)
                return NULL;
            if (*next != '*' || !arg)
                continue;
            if (*end != 's' && *end != 'p')
                return NULL; /* the library would pass the number as the width */
            all = binary(compiler, TRACE_AND, all,
                         guard_limit(compiler, arg, only_cuts ? INT32_MAX : MAX_WIDTH + 1));
            arg = arg->next;
        }
        if (arg && *end && strchr("diuxXops", *end))
            arg = arg->next;
        next += *end != '\0';
    }
    return all;
}

const struct trace_node *trace_guard_compile(struct tep_event *event, struct arena *arena)
{
    const struct compiler compiler = {event, arena};
    const struct trace_node *all = constant(&compiler, true);

    if (event->flags & TEP_EVENT_FL_FAILED) /* the library lists the fields */
        return all;
    for (const struct tep_print_arg *arg = event->print_fmt.args; arg; arg = arg->next)
        all = binary(&compiler, TRACE_AND, all, guard(&compiler, arg));
    return binary(&compiler, TRACE_AND, all, guard_widths(&compiler));
}

#endif
