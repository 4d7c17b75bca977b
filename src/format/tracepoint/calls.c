/* The helpers of include/trace/stages/stage3_trace_output.h, and the compiler's built-ins. */
#include "format/tracepoint/parser.h"

#include "base/clock.h"

enum {
    MAX_ARGUMENTS = 7,
    DUMP_PREFIX_ADDRESS = 1,
    DUMP_PREFIX_OFFSET = 2,
};

static const struct c_type TEXT_TYPE = {.size = 1, .stars = 1};

/* A row of the table, or a copy of one with the arguments that were parsed. */
struct call {
    const char *names;
    trace_expression (*build)(struct trace_parser *parser, const struct call *call);
    unsigned count; /* of the arguments that are parsed before `build` is called */
    enum trace_operation operation;
    uint8_t size;
    trace_expression arguments[MAX_ARGUMENTS];
};

/* The argument of __get_str() and its kin. A probe's array of strings has an index. */
static trace_expression parse_located(struct trace_parser *parser)
{
    struct trace_builder *builder = &parser->builder;
    struct c_token name = c_lexer_take(&parser->lexer);
    const struct trace_field *field = trace_field_find(parser->layout->own, name.text, name.size);

    while (field && !field->is_located) /* a plain field may have the same name */
        field = trace_field_find(field + 1, name.text, name.size);
    if (!field)
        return trace_parse_fail(parser);
    if (c_lexer_accept(&parser->lexer, "[")) {
        trace_expression index = trace_parse_value(parser);
        trace_parse_expect(parser, "]");
        if (index->operation != TRACE_CONSTANT || index->value >= field->size / sizeof(uint32_t))
            return &TRACE_UNKNOWN_NODE;

        struct trace_field *element = arena_copy(builder->arena, field, sizeof(*field));
        builder->lacked_memory |= !element;
        if (!element)
            return &TRACE_UNKNOWN_NODE;
        *element = trace_field_text_at(*field, index->value);
        field = element;
    }
    return trace_build_bytes(builder, field);
}

static trace_expression build_size(struct trace_builder *builder, trace_expression bytes)
{
    return trace_build(builder, (struct trace_node){TRACE_SIZE, .type = {4}, .operands = {bytes}});
}

static trace_expression build_located(struct trace_parser *parser, const struct call *call)
{
    struct trace_builder *builder = &parser->builder;
    trace_expression bytes = parse_located(parser);
    struct c_type pointer = {call->size, builder->dialect->char_is_signed, .stars = 1};

    if (call->operation == TRACE_BYTES)
        return trace_build_cast(builder, bytes, pointer);
    if (call->operation == TRACE_SIZE)
        return build_size(builder, bytes);
    return trace_build(builder, (struct trace_node){call->operation, builder->dialect->long_size,
                                                    .type = TEXT_TYPE, .operands = {bytes}});
}

/*
 * Extends a value for comparison with those of a table. The kernel extends the sign, up to a long.
 * Among flags, that would name bits which the value does not have.
 */
static trace_expression widen(struct trace_builder *builder, const struct call *call,
                              trace_expression value)
{
    uint8_t size = c_type_size(value->type, builder->dialect);

    if (call->operation == TRACE_SYMBOLIC)
        size = MAX(size, call->size ?: builder->dialect->long_size);
    return trace_build_cast(builder, value, (struct c_type){size});
}

/* Takes `{VALUE, "NAME"}`. The name is NULL if only the kernel knows it or its value. */
static struct trace_name parse_name(struct trace_parser *parser, const struct call *call,
                                    bool *is_last)
{
    struct trace_builder *builder = &parser->builder;
    struct trace_name name = {0};

    trace_parse_expect(parser, "{");
    if (c_lexer_accept(&parser->lexer, "}")) {
        *is_last = true;
        return name;
    }
    trace_expression value = widen(builder, call, trace_parse_value(parser));
    trace_parse_expect(parser, ",");
    trace_expression text = trace_parse_value(parser);
    c_lexer_accept(&parser->lexer, ",");
    trace_parse_expect(parser, "}");

    *is_last |= text->operation == TRACE_CONSTANT;
    if (!*is_last && value->operation == TRACE_CONSTANT && text->operation == TRACE_LITERAL) {
        name = trace_build_text(builder, text->text, text->value);
        name.value = value->value;
    }
    return name;
}

/* A value whose name is left out shows as a number, with the bits of its own type. */
static trace_expression build_names(struct trace_parser *parser, const struct call *call)
{
    struct trace_builder *builder = &parser->builder;
    struct trace_node node = {
        call->operation, c_type_size(call->arguments[0]->type, builder->dialect), .type = TEXT_TYPE,
        .operands = {widen(builder, call, call->arguments[0])}};
    AUTO_VEC VEC(struct trace_name) names = {0};
    bool has_ended = false;

    /* The first is what separates flags. */
    trace_expression separator = call->operation == TRACE_FLAGS ? call->arguments[1] : NULL;
    bool is_literal = separator && separator->operation == TRACE_LITERAL;
    struct trace_name name = trace_build_text(builder, is_literal ? separator->text : "", SIZE_MAX);
    builder->lacked_memory |= vec_push(&names, name) < 0;

    while (c_lexer_accept(&parser->lexer, ",") && !c_token_is(parser->lexer.token, ")")) {
        name = parse_name(parser, call, &has_ended);
        if (name.text && (name.value || call->operation == TRACE_SYMBOLIC))
            builder->lacked_memory |= vec_push(&names, name) < 0;
    }
    if (builder->lacked_memory || (separator && !is_literal))
        return &TRACE_UNKNOWN_NODE;
    node.value = names.count;
    node.names = arena_copy(builder->arena, names.items, names.count * sizeof(*names.items));
    builder->lacked_memory |= !node.names;
    return trace_build(builder, node);
}

static trace_expression build_elements(struct trace_builder *builder, struct trace_node node,
                                       trace_expression bytes, trace_expression count)
{
    node.type = TEXT_TYPE;
    node.operands[0] = bytes;
    node.operands[1] = trace_build_cast(builder, count, C_INT);
    return trace_build(builder, node);
}

static trace_expression build_array(struct trace_parser *parser, const struct call *call)
{
    struct trace_node node = {call->operation, .size = 1};

    if (call->operation == TRACE_ARRAY) {
        uint64_t size =
            call->arguments[2]->operation == TRACE_CONSTANT ? call->arguments[2]->value : 0;
        if (size != 1 && size != 2 && size != 4 && size != 8)
            return &TRACE_UNKNOWN_NODE;
        node.size = (uint8_t)size;
    }
    return build_elements(&parser->builder, node, call->arguments[0], call->arguments[1]);
}

static trace_expression build_dynamic_array(struct trace_parser *parser, const struct call *call)
{
    struct trace_builder *builder = &parser->builder;
    trace_expression bytes = parse_located(parser);

    trace_parse_expect(parser, ",");
    trace_expression size = trace_parse_value(parser);
    trace_expression count =
        trace_build_binary(builder, TRACE_DIVIDE, build_size(builder, bytes), size);
    return build_array(
        parser, &(struct call){.operation = call->operation, .arguments = {bytes, count, size}});
}

/* Of a prefix, its type, the sizes of a row and a group, the bytes, their count, and a bool. */
static trace_expression build_hex_dump(struct trace_parser *parser, const struct call *call)
{
    trace_expression prefix = call->arguments[0], kind = call->arguments[1],
                     row = call->arguments[2], group = call->arguments[3],
                     characters = call->arguments[6];

    if (prefix->operation != TRACE_LITERAL || kind->operation != TRACE_CONSTANT ||
        kind->value == DUMP_PREFIX_ADDRESS || row->operation != TRACE_CONSTANT ||
        group->operation != TRACE_CONSTANT || characters->operation != TRACE_CONSTANT)
        return &TRACE_UNKNOWN_NODE;

    bool is_grouped = group->value == 2 || group->value == 4 || group->value == 8;
    struct trace_node node = {call->operation, .size = 1, .text = prefix->text,
                              .dump = {.row_size = row->value == 32 ? 32 : 16,
                                       .group_size = is_grouped ? (uint8_t)group->value : 1,
                                       .shows_offsets = kind->value == DUMP_PREFIX_OFFSET,
                                       .shows_characters = characters->value}};
    return build_elements(&parser->builder, node, call->arguments[4], call->arguments[5]);
}

static trace_expression build_unary(struct trace_parser *parser, const struct call *call)
{
    uint8_t size = call->size ?: parser->builder.dialect->long_size;

    return trace_build(&parser->builder, (struct trace_node){call->operation, size, .type = {size},
                                                             .operands = {call->arguments[0]}});
}

static trace_expression build_seconds(struct trace_parser *parser, const struct call *call)
{
    struct trace_builder *builder = &parser->builder;
    trace_expression second = trace_build_constant(builder, NS_PER_SECOND, (struct c_type){8});
    trace_expression part =
        trace_build_binary(builder, call->operation, call->arguments[0], second);

    return trace_build_cast(builder, part, (struct c_type){call->size});
}

static trace_expression build_expect(struct trace_parser *parser, const struct call *call)
{
    struct c_type type = {parser->builder.dialect->long_size, .is_signed = true};

    return trace_build_cast(&parser->builder, call->arguments[0], type);
}

static trace_expression build_constant_p(struct trace_parser *parser, const struct call *call)
{
    return trace_build_constant(&parser->builder, call->arguments[0]->operation == TRACE_CONSTANT,
                                C_INT);
}

static trace_expression build_choose(struct trace_parser *parser, const struct call *call)
{
    (void)parser;
    if (call->arguments[0]->operation != TRACE_CONSTANT)
        return &TRACE_UNKNOWN_NODE;
    return call->arguments[call->arguments[0]->value ? 1 : 2];
}

/* FIELD_GET() takes it of a mask. */
static trace_expression build_first_bit(struct trace_parser *parser, const struct call *call)
{
    if (call->arguments[0]->operation != TRACE_CONSTANT)
        return &TRACE_UNKNOWN_NODE;
    return trace_build_constant(
        &parser->builder, (uint64_t)__builtin_ffsll((long long)call->arguments[0]->value), C_INT);
}

/* abs() picks its type by it. Types that hold the same numbers pass for one. */
static trace_expression build_compatible(struct trace_parser *parser, const struct call *call)
{
    struct c_type a, b;

    (void)call;
    if (!trace_parse_type(parser, &a) || !c_lexer_accept(&parser->lexer, ",") ||
        !trace_parse_type(parser, &b))
        return trace_parse_fail(parser);
    if (!a.size || !b.size || a.stars || b.stars)
        return &TRACE_UNKNOWN_NODE;
    return trace_build_constant(&parser->builder, memcmp(&a, &b, sizeof(a)) == 0, C_INT);
}

static const struct call CALLS[] = {
    {" __get_str __get_rel_str __get_dynamic_array __get_rel_dynamic_array ", build_located, 0,
     TRACE_BYTES, 1},
    {" __get_sockaddr __get_rel_sockaddr ", build_located, 0, TRACE_BYTES},
    {" __get_dynamic_array_len __get_rel_dynamic_array_len ", build_located, 0, TRACE_SIZE},
    {" __get_bitmask __get_rel_bitmask ", build_located, 0, TRACE_BITMASK},
    {" __get_cpumask __get_rel_cpumask ", build_located, 0, TRACE_CPUMASK},
    {" __print_flags __print_flags_u64 ", build_names, 2, TRACE_FLAGS},
    {" __print_symbolic ", build_names, 1, TRACE_SYMBOLIC},
    {" __print_symbolic_u64 ", build_names, 1, TRACE_SYMBOLIC, 8},
    {" __print_hex ", build_array, 2, TRACE_HEX},
    {" __print_hex_str ", build_array, 2, TRACE_HEX_STRING},
    {" __print_array ", build_array, 3, TRACE_ARRAY},
    {" __print_dynamic_array ", build_dynamic_array, 0, TRACE_ARRAY},
    {" __print_hex_dump ", build_hex_dump, 7, TRACE_HEX_DUMP},
    {" __print_ns_to_secs ", build_seconds, 1, TRACE_DIVIDE, 8},
    {" __print_ns_without_secs ", build_seconds, 1, TRACE_REMAINDER, 4},
    {" __builtin_bswap16 __fswab16 ", build_unary, 1, TRACE_SWAP_BYTES, 2},
    {" __builtin_bswap32 __fswab32 ", build_unary, 1, TRACE_SWAP_BYTES, 4},
    {" __builtin_bswap64 __fswab64 ", build_unary, 1, TRACE_SWAP_BYTES, 8},
    {" __builtin_strlen strlen ", build_unary, 1, TRACE_STRING_LENGTH},
    {" __builtin_expect ", build_expect, 2},
    {" __builtin_constant_p ", build_constant_p, 1},
    {" __builtin_choose_expr ", build_choose, 3},
    {" __builtin_ffsll ", build_first_bit, 1},
    {" __builtin_types_compatible_p ", build_compatible, 0},
};

trace_expression trace_parse_call(struct trace_parser *parser, struct c_token name)
{
    const struct call *row = CALLS;

    while (!c_token_is_in(name, row->names))
        if (++row == CALLS + COUNT_OF(CALLS))
            return trace_parse_skip(parser);

    struct call call = *row;
    trace_parse_expect(parser, "(");
    for (unsigned i = 0; i < call.count; i++) {
        if (i)
            trace_parse_expect(parser, ",");
        call.arguments[i] = trace_parse_value(parser);
    }
    trace_expression value = call.build(parser, &call);
    trace_parse_expect(parser, ")");
    return value;
}
