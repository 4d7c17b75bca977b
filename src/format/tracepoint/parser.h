/* Parses the arguments of a print format, which are GNU C after the preprocessor. */
#pragma once

#include "format/tracepoint/builder.h"

/* A variable of a statement expression stands for the value that it was last given. */
struct trace_variable {
    struct c_token name;
    struct c_type type;
    trace_expression value;
};

struct trace_parser {
    struct c_lexer lexer;
    struct trace_builder builder;
    const struct trace_layout *layout;
    bool has_failed;
    unsigned depth;
    trace_expression condition; /* under which the present statement runs; NULL for always */
    size_t outer_count;         /* of the variables, those from outside this statement expression */
    size_t variable_count;
    struct trace_variable variables[32];
};

/* Parses one argument of the format, up to its comma. One that it cannot is TRACE_UNKNOWN. */
trace_expression trace_parse_argument(struct trace_parser *parser);

/* Takes strings that follow each other, as one. */
trace_expression trace_parse_strings(struct trace_parser *parser);

/* The rest is shared by the parser's files. After a failure the lexer is at its end. */

trace_expression trace_parse_fail(struct trace_parser *parser);
void trace_parse_expect(struct trace_parser *parser, const char *sign);

/* Calls `parse` one level deeper, or fails if that is too deep. */
trace_expression trace_parse_nested(struct trace_parser *parser,
                                    trace_expression (*parse)(struct trace_parser *));

/* An expression without commas, and one with. */
trace_expression trace_parse_value(struct trace_parser *parser);
trace_expression trace_parse_expression(struct trace_parser *parser);

/* Takes a type up to its stars. False, with nothing taken, if no known one is next. */
bool trace_parse_type(struct trace_parser *parser, struct c_type *type);

/* As c_lexer_skip(), but it fails if what it skips may change a variable. */
trace_expression trace_parse_skip(struct trace_parser *parser);

/* NULL if there is none. */
struct trace_variable *trace_parse_find_variable(struct trace_parser *parser, struct c_token name);

/* TRACE_UNKNOWN unless the token is an operator such as `+=`. */
enum trace_operation trace_parse_compound_assignment(struct c_token token);

/* In statements.c: from `{` to `}`. It yields the value of the last statement. */
trace_expression trace_parse_statements(struct trace_parser *parser);

/* In calls.c: from `(` to `)`. */
trace_expression trace_parse_call(struct trace_parser *parser, struct c_token name);
