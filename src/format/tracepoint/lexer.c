#include "format/tracepoint/lexer.h"

/* <ctype.h> would follow the locale of the program that uses the library. */
static unsigned digit_value(char character)
{
    if (character >= '0' && character <= '9')
        return (unsigned)(character - '0');
    character |= 'a' - 'A';
    return character >= 'a' && character <= 'z' ? (unsigned)(character - 'a') + 10 : UINT8_MAX;
}

static size_t word_size(const char *text, size_t left)
{
    size_t size = 0;
    while (size < left && (digit_value(text[size]) != UINT8_MAX || text[size] == '_'))
        size++;
    return size;
}

/* 0 if the quote is not closed. */
static size_t quoted_size(const char *text, size_t left)
{
    for (size_t i = 1; i < left; i += text[i] == '\\' ? 2 : 1)
        if (text[i] == text[0])
            return i + 1;
    return 0;
}

static size_t sign_size(const char *text, size_t left)
{
    bool is_doubled = left > 1 && text[1] == text[0] && text[0] && strchr("<>&|+-", text[0]);
    bool is_shift = is_doubled && (text[0] == '<' || text[0] == '>');

    if (is_doubled)
        return is_shift && left > 2 && text[2] == '=' ? 3 : 2;
    if (left > 1 && text[1] == '=' && text[0] && strchr("<>=!+-*/%&|^", text[0]))
        return 2;
    return left > 1 && text[0] == '-' && text[1] == '>' ? 2 : 1;
}

static struct c_token first_token(const char *text, size_t left)
{
    if (!left)
        return (struct c_token){C_END, text, 0};

    size_t size = word_size(text, left);
    if (size)
        return (struct c_token){digit_value(*text) < 10 ? C_NUMBER : C_WORD, text, size};
    if (*text != '"' && *text != '\'')
        return (struct c_token){C_SIGN, text, sign_size(text, left)};

    size = quoted_size(text, left);
    if (!size)
        return (struct c_token){C_SIGN, text, left};
    return (struct c_token){*text == '"' ? C_STRING : C_CHARACTER, text, size};
}

struct c_token c_lexer_take(struct c_lexer *lexer)
{
    struct c_token taken = lexer->token;
    struct cursor *rest = &lexer->rest;

    while (cursor_left(rest) && *rest->next <= ' ')
        cursor_take(rest, 1);
    lexer->token = first_token((const char *)rest->next, cursor_left(rest));
    cursor_take(rest, lexer->token.size);
    return taken;
}

struct c_lexer c_lexer_over(const char *text, size_t size)
{
    struct c_lexer lexer = {.rest = cursor_over(text, size, false)};

    c_lexer_take(&lexer);
    return lexer;
}

bool c_lexer_accept_all(struct c_lexer *lexer, const char *text)
{
    struct c_lexer ahead = *lexer;

    for (struct c_lexer wanted = c_lexer_over(text, strlen(text)); wanted.token.kind != C_END;)
        if (!c_token_equals(c_lexer_take(&ahead), c_lexer_take(&wanted)))
            return false;
    *lexer = ahead;
    return true;
}

void c_lexer_skip(struct c_lexer *lexer)
{
    ptrdiff_t depth = 0;

    do {
        struct c_token token = c_lexer_take(lexer);
        if (token.kind == C_SIGN) {
            depth += *token.text == '(' || *token.text == '[' || *token.text == '{';
            depth -= *token.text == ')' || *token.text == ']' || *token.text == '}';
        }
    } while (depth > 0 && lexer->token.kind != C_END);
}

bool c_token_is_in(struct c_token token, const char *list)
{
    for (const char *end; (end = strchr(++list, ' ')); list = end)
        if (c_token_equals(token, (struct c_token){.text = list, .size = (size_t)(end - list)}))
            return true;
    return false;
}

bool c_token_strip(struct c_token *token, const char *prefix)
{
    size_t size = strlen(prefix);

    if (token->size < size || memcmp(token->text, prefix, size) != 0)
        return false;
    token->text += size;
    token->size -= size;
    return true;
}

/* Takes up to `most` digits. False if there are none, or too many for the value. */
static bool take_digits(struct c_token *token, unsigned base, size_t most, uint64_t *value)
{
    size_t count = 0;
    bool overflows = false;

    *value = 0;
    for (; count < MIN(most, token->size) && digit_value(token->text[count]) < base; count++) {
        overflows |= __builtin_mul_overflow(*value, base, value);
        overflows |= __builtin_add_overflow(*value, digit_value(token->text[count]), value);
    }
    token->text += count;
    token->size -= count;
    return count && !overflows;
}

bool c_token_take_integer(struct c_token *token, uint64_t *value)
{
    if (token->kind != C_NUMBER)
        return false;
    if (c_token_strip(token, "0x") || c_token_strip(token, "0X"))
        return take_digits(token, 16, SIZE_MAX, value);
    if (c_token_strip(token, "0b"))
        return take_digits(token, 2, SIZE_MAX, value);
    return take_digits(token, *token->text == '0' ? 8 : 10, SIZE_MAX, value);
}

/* Takes what follows a backslash. */
static char take_escape(struct c_token *rest)
{
    static const char letters[] = "abefnrtv", meanings[] = "\a\b\033\f\n\r\t\v";
    uint64_t value;

    if (take_digits(rest, 8, 3, &value))
        return (char)value;

    char letter = *rest->text++;
    rest->size--;
    if (letter == 'x' && take_digits(rest, 16, 2, &value))
        return (char)value;
    const char *found = strchr(letters, letter);
    return *(found ? &meanings[found - letters] : &letter);
}

void c_token_unquote(struct c_token token, struct text *output)
{
    struct c_token rest = {.text = token.text + 1, .size = token.size - 2};

    while (rest.size) {
        char byte = *rest.text++;
        rest.size--;
        if (byte == '\\' && rest.size)
            byte = take_escape(&rest);
        text_add_char(output, byte);
    }
}
