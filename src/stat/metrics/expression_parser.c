/*
 *  choice:  binary | binary "if" binary "else" choice
 *  binary:  operand, joined by the operators below
 *  operand: NUMBER | NAME | #LITERAL | "-" operand | "(" choice ")" | FUNCTION "(" ... ")"
 */
#include "stat/metrics/expression.h"

#include "base/parse.h"
#include "base/text.h"

#include <math.h>

#define DIGITS "0123456789"
#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" DIGITS "_."

enum {
    DEPTH_LIMIT = 400
};

static const struct expression_operator {
    char sign;
    unsigned precedence;
    enum expression_operation operation;
} binary_operators[] = {
    {'|', 1, EXPRESSION_OR},        {'^', 2, EXPRESSION_XOR},      {'&', 3, EXPRESSION_AND},
    {'<', 4, EXPRESSION_LESS},      {'>', 4, EXPRESSION_GREATER},  {'+', 5, EXPRESSION_ADD},
    {'-', 5, EXPRESSION_SUBTRACT},  {'*', 6, EXPRESSION_MULTIPLY}, {'/', 6, EXPRESSION_DIVIDE},
    {'%', 6, EXPRESSION_REMAINDER},
};

/* One that yields a number asks a question about its argument. */
static const struct expression_function {
    const char *name;
    enum expression_operation operation;
    enum expression_question question;
} functions[] = {
    {"min", EXPRESSION_MIN},
    {"max", EXPRESSION_MAX},
    {"d_ratio", EXPRESSION_D_RATIO},
    {"source_count", EXPRESSION_SOURCE_COUNT},
    {"aggr_nr", EXPRESSION_AGGR_NR},
    {"has_event", EXPRESSION_NUMBER, QUESTION_HAS_EVENT},
    {"strcmp_cpuid_str", EXPRESSION_NUMBER, QUESTION_CPUID},
};

struct expression_parser {
    struct expression *expression;
    struct expression_scope *scope;
    const char *text;
    const char *next; /* never a blank */
    struct text name; /* the latest */
};

static void advance(struct expression_parser *parser, size_t length)
{
    parser->next += length;
    parser->next += strspn(parser->next, " \t\r\n");
}

/* Puts the place before the message of a failure. */
static int locate(const struct expression_parser *parser, const char *place, int result)
{
    if (result >= 0 || result == -ENOMEM)
        return result;
    if (!*place)
        return failure_context(result, "at the end");
    return failure_context(result, "column %zu, at '%.24s'", (size_t)(place - parser->text) + 1,
                           place);
}

static int refuse(const struct expression_parser *parser, const char *missing)
{
    return locate(parser, parser->next, failure(EINVAL, "%s is missing", missing));
}

static int expect(struct expression_parser *parser, char sign)
{
    if (*parser->next != sign)
        return refuse(parser, (char[]){'\'', sign, '\'', 0});
    advance(parser, 1);
    return 0;
}

/* Some tables leave out the backslashes between the two signs of PMU@TERMS@. */
static size_t name_length(const char *text)
{
    for (const char *end = text;;) {
        end += strspn(end, WORD_CHARACTERS ":?");
        if (*end == '@') {
            const char *close = end + 1 + strspn(end + 1, WORD_CHARACTERS ":?-,=\\");
            end = *close == '@' ? close + 1 : end + 1;
        } else if (*end == '\\' && end[1] && strchr("-,=", end[1])) {
            end += 2;
        } else {
            return (size_t)(end - text);
        }
    }
}

/* Of the number that `text` starts with, as in 1.5e-3; 0 if there is none. */
static size_t number_length(const char *text)
{
    const char *end = text + strspn(text, DIGITS);

    if (*end == '.')
        end += 1 + strspn(end + 1, DIGITS);
    if (end == text || (end == text + 1 && *text == '.'))
        return 0;
    if (*end == 'e' || *end == 'E') {
        const char *exponent = end + 1 + (end[1] == '-' || end[1] == '+');
        end = strspn(exponent, DIGITS) ? exponent + strspn(exponent, DIGITS) : end;
    }
    return (size_t)(end - text);
}

static bool is_at_word(const struct expression_parser *parser, const char *word)
{
    return starts_with(parser->next, word) && name_length(parser->next) == strlen(word);
}

static bool take_word(struct expression_parser *parser, const char *word)
{
    bool is_there = is_at_word(parser, word);

    advance(parser, is_there ? strlen(word) : 0);
    return is_there;
}

/* Leaves it in `name`. */
static int take_name(struct expression_parser *parser, size_t length)
{
    if (!length || is_at_word(parser, "if") || is_at_word(parser, "else"))
        return refuse(parser, "a name or a number");
    parser->name.size = 0;
    for (size_t i = 0; i < length; i++) {
        if (parser->next[i] == '?')
            text_add_unsigned(&parser->name, parser->scope->parameter, 0);
        else if (parser->next[i] != '\\')
            text_add_char(&parser->name, parser->next[i]);
    }
    advance(parser, length);
    text_string(&parser->name);
    return text_status(&parser->name);
}

static int add_number(struct expression_parser *parser, double value, uint32_t *result)
{
    return expression_add(parser->expression,
                          (struct expression_step){EXPRESSION_NUMBER, .value = value}, result);
}

static int add_answer(struct expression_parser *parser, enum expression_question question,
                      uint32_t *result)
{
    const struct expression_scope *scope = parser->scope;
    double value;

    TRY(scope->answer(scope->context, question, parser->name.bytes, &value));
    return add_number(parser, value, result);
}

static int add_event(struct expression_parser *parser, enum expression_operation operation,
                     uint32_t *result)
{
    struct expression_step step = {operation};

    TRY(parser->scope->number_event(parser->scope->context, parser->name.bytes, &step.event));
    return expression_add(parser->expression, step, result);
}

static int parse_choice(struct expression_parser *parser, uint32_t *result);

static int parse_call(struct expression_parser *parser, const struct expression_function *function,
                      uint32_t *result)
{
    struct expression_step step = {function->operation};

    TRY(expect(parser, '('));
    if (expression_arity(function->operation)) {
        TRY(parse_choice(parser, &step.arguments[0]));
        TRY(expect(parser, ','));
        TRY(parse_choice(parser, &step.arguments[1]));
        TRY(expression_add(parser->expression, step, result));
    } else {
        TRY(take_name(parser, name_length(parser->next)));
        TRY(function->operation == EXPRESSION_NUMBER
                ? add_answer(parser, function->question, result)
                : add_event(parser, function->operation, result));
    }
    return expect(parser, ')');
}

/* A name can start with a digit, so the longer reading wins. */
static int parse_word(struct expression_parser *parser, uint32_t *result)
{
    const char *start = parser->next;
    size_t digits = number_length(start), letters = name_length(start);
    double value;

    if (take_word(parser, "NaN"))
        return add_number(parser, NAN, result);
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        if (take_word(parser, functions[i].name))
            return parse_call(parser, &functions[i], result);
    }
    TRY(take_name(parser, MAX(digits, letters)));
    if (digits >= letters) {
        TRY(locate(parser, start, parse_decimal(parser->name.bytes, &value)));
        return add_number(parser, value, result);
    }
    if (*parser->next == '(')
        return locate(parser, start, failure(EINVAL, "there is no such function"));

    const struct expression_scope *scope = parser->scope;
    int is_metric =
        scope->find_metric ? scope->find_metric(scope->context, parser->name.bytes, result) : 0;
    return is_metric ? MIN(is_metric, 0) : add_event(parser, EXPRESSION_COUNT, result);
}

static int parse_literal(struct expression_parser *parser, uint32_t *result)
{
    const char *start = parser->next++;

    TRY(take_name(parser, strspn(parser->next, WORD_CHARACTERS)));
    return locate(parser, start, add_answer(parser, QUESTION_LITERAL, result));
}

typedef int parse_rule(struct expression_parser *parser, uint32_t *result);

/* Every cycle of calls passes here, so no text can exhaust the stack. */
static int descend(struct expression_parser *parser, parse_rule *rule, uint32_t *result)
{
    if (parser->scope->depth == DEPTH_LIMIT)
        return locate(parser, parser->next, failure(EINVAL, "it is nested too deeply"));
    parser->scope->depth++;
    int outcome = rule(parser, result);
    parser->scope->depth--;
    return outcome;
}

static int parse_operand(struct expression_parser *parser, uint32_t *result)
{
    struct expression_step step = {EXPRESSION_NEGATE};

    switch (*parser->next) {
    case '-':
        advance(parser, 1);
        TRY(descend(parser, parse_operand, step.arguments));
        return expression_add(parser->expression, step, result);
    case '(':
        advance(parser, 1);
        TRY(parse_choice(parser, result));
        return expect(parser, ')');
    case '#':
        return parse_literal(parser, result);
    default:
        return parse_word(parser, result);
    }
}

static const struct expression_operator *find_operator(char sign)
{
    for (size_t i = 0; i < COUNT_OF(binary_operators); i++) {
        if (binary_operators[i].sign == sign)
            return &binary_operators[i];
    }
    return NULL;
}

/* Takes the operators that bind more tightly than `floor`. */
static int parse_binary(struct expression_parser *parser, unsigned floor, uint32_t *result)
{
    const struct expression_operator *found;

    TRY(descend(parser, parse_operand, result));
    while ((found = find_operator(*parser->next)) && found->precedence > floor) {
        struct expression_step step = {found->operation, .arguments = {*result}};

        advance(parser, 1);
        TRY(parse_binary(parser, found->precedence, &step.arguments[1]));
        TRY(expression_add(parser->expression, step, result));
    }
    return 0;
}

static int parse_choice(struct expression_parser *parser, uint32_t *result)
{
    TRY(parse_binary(parser, 0, result));
    if (!take_word(parser, "if"))
        return 0;

    struct expression_step step = {EXPRESSION_IF, .arguments[1] = *result};
    TRY(parse_binary(parser, 0, &step.arguments[0]));
    if (!take_word(parser, "else"))
        return refuse(parser, "'else'");
    TRY(descend(parser, parse_choice, &step.arguments[2]));
    return expression_add(parser->expression, step, result);
}

int expression_compile(struct expression *expression, const char *text,
                       struct expression_scope *scope, uint32_t *result)
{
    struct expression_parser parser = {expression, scope, text, text};

    advance(&parser, 0);
    int outcome = parse_choice(&parser, result);
    text_release(&parser.name);
    TRY(outcome);
    return *parser.next ? refuse(&parser, "an operator") : 0;
}
