#include "format/tracepoint/parser.h"

enum {
    MAX_DEPTH = 128
};

static const struct binary_operator {
    const char *sign;
    unsigned precedence;
    enum trace_operation operation;
} OPERATORS[] = {
    {"||", 1, TRACE_CHOICE},
    {"&&", 2, TRACE_CHOICE},
    {"|", 3, TRACE_OR},
    {"^", 4, TRACE_XOR},
    {"&", 5, TRACE_AND},
    {"==", 6, TRACE_EQUAL},
    {"!=", 6, TRACE_UNEQUAL},
    {"<", 7, TRACE_LESS},
    {"<=", 7, TRACE_LESS_OR_EQUAL},
    {">", 7, TRACE_GREATER},
    {">=", 7, TRACE_GREATER_OR_EQUAL},
    {"<<", 8, TRACE_SHIFT_LEFT},
    {">>", 8, TRACE_SHIFT_RIGHT},
    {"+", 9, TRACE_ADD},
    {"-", 9, TRACE_SUBTRACT},
    {"*", 10, TRACE_MULTIPLY},
    {"/", 10, TRACE_DIVIDE},
    {"%", 10, TRACE_REMAINDER},
};

/* Enumerators that kernels leave in formats, and whose values have never changed, from 0 on. */
static const char *const ENUMERATORS[] = {
    " false HI_SOFTIRQ HRTIMER_NORESTART DUMP_PREFIX_NONE ",
    " true TIMER_SOFTIRQ HRTIMER_RESTART DUMP_PREFIX_ADDRESS ",
    " NET_TX_SOFTIRQ DUMP_PREFIX_OFFSET ",
    " NET_RX_SOFTIRQ ",
    " BLOCK_SOFTIRQ ",
    " BLOCK_IOPOLL_SOFTIRQ IRQ_POLL_SOFTIRQ ",
    " TASKLET_SOFTIRQ ",
    " SCHED_SOFTIRQ ",
    " HRTIMER_SOFTIRQ ",
    " RCU_SOFTIRQ ",
};

static const struct trace_field WHOLE_RECORD = {.name = "REC"};

static trace_expression parse_unary(struct trace_parser *parser);

trace_expression trace_parse_fail(struct trace_parser *parser)
{
    parser->has_failed = true;
    parser->lexer = c_lexer_over(NULL, 0);
    return &TRACE_UNKNOWN_NODE;
}

void trace_parse_expect(struct trace_parser *parser, const char *sign)
{
    if (!c_lexer_accept(&parser->lexer, sign))
        trace_parse_fail(parser);
}

trace_expression trace_parse_nested(struct trace_parser *parser,
                                    trace_expression (*parse)(struct trace_parser *))
{
    if (parser->depth == MAX_DEPTH)
        return trace_parse_fail(parser);
    parser->depth++;
    trace_expression value = parse(parser);
    parser->depth--;
    return value;
}

static const struct binary_operator *find_operator(struct c_token token)
{
    for (size_t i = 0; token.kind == C_SIGN && i < COUNT_OF(OPERATORS); i++)
        if (c_token_is(token, OPERATORS[i].sign))
            return &OPERATORS[i];
    return NULL;
}

enum trace_operation trace_parse_compound_assignment(struct c_token token)
{
    if (token.kind != C_SIGN || find_operator(token) || token.text[--token.size] != '=')
        return TRACE_UNKNOWN;

    const struct binary_operator *found = find_operator(token);
    return found ? found->operation : TRACE_UNKNOWN;
}

trace_expression trace_parse_skip(struct trace_parser *parser)
{
    struct c_lexer inside = parser->lexer;

    c_lexer_skip(&parser->lexer);
    while (parser->variable_count && inside.token.text < parser->lexer.token.text) {
        struct c_token token = c_lexer_take(&inside);
        if (c_token_is_in(token, " = ++ -- ") || trace_parse_compound_assignment(token) ||
            (c_token_is_in(token, " ( , ") && c_token_is(inside.token, "&")))
            return trace_parse_fail(parser);
    }
    return &TRACE_UNKNOWN_NODE;
}

struct trace_variable *trace_parse_find_variable(struct trace_parser *parser, struct c_token name)
{
    for (size_t i = parser->variable_count; i--;)
        if (c_token_equals(parser->variables[i].name, name))
            return &parser->variables[i];
    return NULL;
}

/* What stands in the parentheses of typeof or sizeof: a type or an expression. */
static trace_expression parse_typed(struct trace_parser *parser)
{
    struct trace_node node = {TRACE_UNKNOWN};

    if (!trace_parse_type(parser, &node.type))
        return trace_parse_expression(parser);
    c_take_stars(&parser->lexer, &node.type);
    return trace_build(&parser->builder, node);
}

bool trace_parse_type(struct trace_parser *parser, struct c_type *type)
{
    struct c_lexer ahead = parser->lexer;

    if (trace_parse_find_variable(parser, ahead.token))
        return false;
    if (c_take_base_type(&ahead, parser->builder.dialect, type)) {
        parser->lexer = ahead;
        return true;
    }
    if (!c_token_is_in(c_lexer_take(&ahead), " typeof __typeof__ __typeof "))
        return false;
    parser->lexer = ahead;
    trace_parse_expect(parser, "(");
    *type = trace_parse_nested(parser, parse_typed)->type;
    trace_parse_expect(parser, ")");
    return true;
}

trace_expression trace_parse_strings(struct trace_parser *parser)
{
    struct trace_builder *builder = &parser->builder;
    struct trace_node node = {TRACE_LITERAL,
                              .type = {1, builder->dialect->char_is_signed, .stars = 1}};
    AUTO_TEXT struct text bytes = {0};

    while (parser->lexer.token.kind == C_STRING)
        c_token_unquote(c_lexer_take(&parser->lexer), &bytes);
    const char *string = text_string(&bytes);
    node.value = bytes.size;
    node.text = bytes.failed ? NULL : arena_copy(builder->arena, string, bytes.size + 1);
    builder->lacked_memory |= !node.text;
    return node.text ? trace_build(builder, node) : &TRACE_UNKNOWN_NODE;
}

static trace_expression parse_character(struct trace_parser *parser)
{
    struct trace_builder *builder = &parser->builder;
    AUTO_TEXT struct text bytes = {0};

    c_token_unquote(c_lexer_take(&parser->lexer), &bytes);
    builder->lacked_memory |= bytes.failed;
    if (bytes.size != 1)
        return &TRACE_UNKNOWN_NODE;
    return trace_build_constant(
        builder, trace_extend((uint8_t)bytes.bytes[0], 1, builder->dialect->char_is_signed), C_INT);
}

static trace_expression parse_name(struct trace_parser *parser)
{
    struct c_token name = c_lexer_take(&parser->lexer);
    const struct trace_variable *variable = trace_parse_find_variable(parser, name);

    if (variable)
        return variable->value;
    if (c_token_is(name, WHOLE_RECORD.name))
        return trace_build_bytes(&parser->builder, &WHOLE_RECORD);
    if (c_token_is(parser->lexer.token, "("))
        return trace_parse_call(parser, name);
    if (c_token_is(name, "NULL"))
        return trace_build_constant(&parser->builder, 0, (struct c_type){1, .stars = 1});
    for (size_t i = 0; i < COUNT_OF(ENUMERATORS); i++)
        if (c_token_is_in(name, ENUMERATORS[i]))
            return trace_build_constant(&parser->builder, i, C_INT);
    return &TRACE_UNKNOWN_NODE;
}

/* Before Linux 4.10 a ktime_t was a union, which passes here for its one member. */
static trace_expression parse_compound_literal(struct trace_parser *parser)
{
    if (!c_lexer_accept_all(&parser->lexer, "{ .tv64 ="))
        return trace_parse_skip(parser);

    trace_expression value = trace_parse_value(parser);
    trace_parse_expect(parser, "}");
    return value;
}

static trace_expression parse_primary(struct trace_parser *parser)
{
    struct c_lexer *lexer = &parser->lexer;
    struct c_type type;
    uint64_t number;

    switch (lexer->token.kind) {
    case C_WORD:
        return parse_name(parser);
    case C_STRING:
        return trace_parse_strings(parser);
    case C_CHARACTER:
        return parse_character(parser);
    case C_NUMBER:
        if (!c_integer_constant(c_lexer_take(lexer), parser->builder.dialect, &number, &type))
            return &TRACE_UNKNOWN_NODE;
        return trace_build_constant(&parser->builder, number, type);
    default:
        break;
    }
    if (c_token_is(lexer->token, "{"))
        return parse_compound_literal(parser);
    if (!c_lexer_accept(lexer, "("))
        return trace_parse_fail(parser);

    trace_expression value = c_token_is(lexer->token, "{") ? trace_parse_statements(parser)
                                                           : trace_parse_expression(parser);
    trace_parse_expect(parser, ")");
    return value;
}

static const struct trace_field *take_field(struct trace_parser *parser, struct c_token name)
{
    static const char COMMON[] = "common_";
    const struct trace_layout *layout = parser->layout;

    /* In the kernel, the fields that all events have are members of a struct. */
    if (c_token_is(name, "ent") && c_lexer_accept(&parser->lexer, ".")) {
        name = c_lexer_take(&parser->lexer);
        for (const struct trace_field *field = layout->fields; field < layout->own; field++)
            if (starts_with(field->name, COMMON) && c_token_is(name, field->name + strlen(COMMON)))
                return field;
        return NULL;
    }
    /* An event's own field may have the name of a common one. */
    return trace_field_find(layout->own, name.text, name.size)
               ?: trace_field_find(layout->fields, name.text, name.size);
}

static trace_expression parse_member(struct trace_parser *parser, trace_expression object)
{
    struct trace_builder *builder = &parser->builder;
    struct c_token name = c_lexer_take(&parser->lexer);
    bool wants_location = c_token_strip(&name, "__data_loc_") || c_token_strip(&name, "__rel_loc_");
    const struct trace_field *field = take_field(parser, name);

    if (!field || object->operation != TRACE_BYTES || object->field != &WHOLE_RECORD)
        return &TRACE_UNKNOWN_NODE;
    if (wants_location)
        return trace_build(builder,
                           (struct trace_node){TRACE_FIELD, 4, .type = {4}, .operands = {object},
                                               .value = field->offset});

    trace_expression bytes = trace_build_bytes(builder, field);
    return field->is_array ? bytes : trace_build_load(builder, bytes);
}

static trace_expression parse_postfix(struct trace_parser *parser)
{
    struct trace_builder *builder = &parser->builder;
    trace_expression value = parse_primary(parser);

    for (;;) {
        if (c_lexer_accept(&parser->lexer, "->")) {
            value = parse_member(parser, value);
        } else if (c_lexer_accept(&parser->lexer, ".")) {
            value = c_token_is(c_lexer_take(&parser->lexer), "tv64") ? value : &TRACE_UNKNOWN_NODE;
        } else if (c_lexer_accept(&parser->lexer, "[")) {
            trace_expression index = trace_parse_expression(parser);
            value = trace_build_load(builder, trace_build_binary(builder, TRACE_ADD, value, index));
            trace_parse_expect(parser, "]");
        } else {
            return value;
        }
    }
}

/* Takes a name in parentheses if what follows shows it to be a type, and not a value. */
static bool take_unknown_type(struct trace_parser *parser, struct c_type *type)
{
    struct c_lexer ahead = parser->lexer;

    *type = (struct c_type){0};
    c_take_qualifiers(&ahead);
    if (c_lexer_take(&ahead).kind != C_WORD)
        return false;
    c_take_stars(&ahead, type);

    struct c_lexer after_type = ahead;
    if (!c_lexer_accept(&ahead, ")") || ahead.token.kind == C_END ||
        (ahead.token.kind == C_SIGN && !type->stars && !c_token_is_in(ahead.token, " ( ~ ! { ")))
        return false;
    parser->lexer = after_type;
    return true;
}

/* Takes a type in parentheses, or nothing. */
static bool take_cast(struct trace_parser *parser, struct c_type *type)
{
    struct c_lexer start = parser->lexer;

    if (!c_lexer_accept(&parser->lexer, "("))
        return false;
    if (!trace_parse_type(parser, type) && !take_unknown_type(parser, type)) {
        parser->lexer = start;
        return false;
    }
    c_take_stars(&parser->lexer, type);
    trace_parse_expect(parser, ")");
    return true;
}

static trace_expression parse_sizeof(struct trace_parser *parser)
{
    const struct c_dialect *dialect = parser->builder.dialect;
    struct c_type type, size_type = {dialect->long_size};
    uint64_t size;

    /* BUILD_BUG_ON_ZERO(), as in GENMASK() and ARRAY_SIZE(), is the size of an empty struct. */
    struct c_lexer ahead = parser->lexer;
    if (c_lexer_accept_all(&ahead, "(struct { int:") ||
        c_lexer_accept_all(&ahead, "(struct { _Static_assert")) {
        c_lexer_skip(&parser->lexer);
        return trace_build_constant(&parser->builder, 0, size_type);
    }

    if (take_cast(parser, &type)) {
        size = c_type_size(type, dialect);
    } else {
        trace_expression value = trace_parse_nested(parser, parse_unary);
        if (value->operation == TRACE_LITERAL)
            size = value->value + 1;
        else if (value->operation == TRACE_BYTES)
            size = value->field->is_array && !value->field->is_located ? value->field->size : 0;
        else
            size = c_type_size(value->type, dialect);
    }
    return size ? trace_build_constant(&parser->builder, size, size_type) : &TRACE_UNKNOWN_NODE;
}

static trace_expression address_of(trace_expression value)
{
    if (value->operation == TRACE_LOAD || (value->operation == TRACE_FIELD && value->field))
        return value->operands[0];
    return value->operation == TRACE_BYTES ? value : &TRACE_UNKNOWN_NODE;
}

static trace_expression parse_unary(struct trace_parser *parser)
{
    struct trace_builder *builder = &parser->builder;
    struct c_type type;

    c_lexer_accept(&parser->lexer, "__extension__");
    if (c_lexer_accept(&parser->lexer, "sizeof"))
        return parse_sizeof(parser);
    if (take_cast(parser, &type))
        return trace_build_cast(builder, trace_parse_nested(parser, parse_unary), type);
    if (!c_token_is_in(parser->lexer.token, " - + ~ ! * & "))
        return parse_postfix(parser);

    char sign = *c_lexer_take(&parser->lexer).text;
    trace_expression value = trace_parse_nested(parser, parse_unary);
    switch (sign) {
    case '!':
        return trace_build_test(builder, value, false);
    case '*':
        return trace_build_load(builder, value);
    case '&':
        return address_of(value);
    default:
        return trace_build_binary(builder, sign == '~' ? TRACE_XOR : TRACE_MULTIPLY, value,
                                  trace_build_constant(builder, sign == '+' ? 1 : -1, C_INT));
    }
}

/* Takes the operators that bind more tightly than `floor`. */
static trace_expression parse_binary(struct trace_parser *parser, unsigned floor)
{
    struct trace_builder *builder = &parser->builder;
    trace_expression left = parse_unary(parser);

    for (;;) {
        const struct binary_operator *found = find_operator(parser->lexer.token);
        if (!found || found->precedence <= floor)
            return left;
        c_lexer_take(&parser->lexer);

        trace_expression right = parse_binary(parser, found->precedence);
        if (found->operation != TRACE_CHOICE) {
            left = trace_build_binary(builder, found->operation, left, right);
            continue;
        }
        bool is_or = found->sign[0] == '|';
        trace_expression early = trace_build_constant(builder, is_or, C_INT);
        trace_expression late = trace_build_test(builder, right, true);
        left = trace_build_choice(builder, left, is_or ? early : late, is_or ? late : early);
    }
}

static trace_expression parse_conditional(struct trace_parser *parser)
{
    trace_expression condition = parse_binary(parser, 0);
    if (!c_lexer_accept(&parser->lexer, "?"))
        return condition;

    trace_expression if_true =
        c_token_is(parser->lexer.token, ":") ? condition : trace_parse_expression(parser);
    trace_parse_expect(parser, ":");
    trace_expression if_false = trace_parse_value(parser);
    return trace_build_choice(&parser->builder, condition, if_true, if_false);
}

trace_expression trace_parse_value(struct trace_parser *parser)
{
    return trace_parse_nested(parser, parse_conditional);
}

trace_expression trace_parse_expression(struct trace_parser *parser)
{
    trace_expression value;

    do
        value = trace_parse_value(parser);
    while (c_lexer_accept(&parser->lexer, ","));
    return value;
}

static bool is_after_argument(const struct c_lexer *lexer)
{
    return lexer->token.kind == C_END || c_token_is(lexer->token, ",");
}

trace_expression trace_parse_argument(struct trace_parser *parser)
{
    struct c_lexer start = parser->lexer;
    trace_expression value = trace_parse_value(parser);

    if (!parser->has_failed && is_after_argument(&parser->lexer))
        return value;
    parser->has_failed = false;
    for (parser->lexer = start; !is_after_argument(&parser->lexer);)
        c_lexer_skip(&parser->lexer);
    return &TRACE_UNKNOWN_NODE;
}
