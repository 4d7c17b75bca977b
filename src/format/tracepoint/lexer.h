/* Splits the C in a tracepoint's format into tokens. A copy of a lexer looks ahead. */
#pragma once

#include "base/cursor.h"
#include "base/text.h"

enum c_token_kind {
    C_END,
    C_WORD,
    C_NUMBER,
    C_STRING, /* this and the next have their quotes */
    C_CHARACTER,
    C_SIGN, /* an operator, a bracket, or a byte that means nothing in C */
};

struct c_token {
    enum c_token_kind kind;
    const char *text; /* without a NUL */
    size_t size;
};

struct c_lexer {
    struct c_token token; /* the one that is not yet taken */
    struct cursor rest;
};

struct c_lexer c_lexer_over(const char *text, size_t size);

/* Returns the present token and moves to the next. At the end it stays there. */
struct c_token c_lexer_take(struct c_lexer *lexer);

static inline bool c_token_equals(struct c_token a, struct c_token b)
{
    return a.size == b.size && memcmp(a.text, b.text, a.size) == 0;
}

static inline bool c_token_is(struct c_token token, const char *text)
{
    return token.size && token.text[0] == text[0] &&
           c_token_equals(token, (struct c_token){.text = text, .size = strlen(text)});
}

/* `list` has a space before and after each entry. */
bool c_token_is_in(struct c_token token, const char *list);

/* Takes the prefix off the token, if it has it. */
bool c_token_strip(struct c_token *token, const char *prefix);

/* Takes the token if it is this one. */
static inline bool c_lexer_accept(struct c_lexer *lexer, const char *text)
{
    bool is_next = c_token_is(lexer->token, text);
    if (is_next)
        c_lexer_take(lexer);
    return is_next;
}

/* Takes all the tokens of `text` if they are next, and else none. */
bool c_lexer_accept_all(struct c_lexer *lexer, const char *text);

/* Takes one token or, if that opens a bracket, all up to the one that closes it. */
void c_lexer_skip(struct c_lexer *lexer);

/* Takes the digits off a number and leaves its suffix. False if it is none, or too large. */
bool c_token_take_integer(struct c_token *token, uint64_t *value);

/* Adds the bytes that a string or a character stands for. */
void c_token_unquote(struct c_token token, struct text *output);
