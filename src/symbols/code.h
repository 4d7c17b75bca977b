/* The bytes of a binary, for binary_read_code(). */
#pragma once

struct code;

/* `code` may be NULL. */
void code_free(struct code *code);
