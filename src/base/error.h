/* A function that fails returns a negative errno and leaves a message for the calling thread. */
#pragma once

#include "base/compiler.h"

#include <errno.h>

enum {
    FAILURE_MESSAGE_SIZE = 1024
};

/* Sets the message and yields -code. The message names the cause and, if there is one, the fix. */
#define failure(code, ...) (failure_set_message(__VA_ARGS__), -(code))

/* The same for a failed system call: yields -errno and appends ": " and its description. */
#define failure_errno(...) negative_errno(failure_set_errno_message(__VA_ARGS__))

/* Puts "CONTEXT: " in front of the current message and yields `result`. */
#define failure_context(result, ...) (failure_prefix_message(__VA_ARGS__), (result))

/* Returns from the enclosing function if `call` fails. */
#define TRY(call)                     \
    do {                              \
        int try_result = (call);      \
        if (UNLIKELY(try_result < 0)) \
            return try_result;        \
    } while (0)

const char *failure_message(void);

/* The arguments of these may refer to the current message. None changes errno. */
COLD PRINTF_LIKE(1) void failure_set_message(const char *format, ...);
COLD PRINTF_LIKE(1) int failure_set_errno_message(const char *format, ...);
COLD PRINTF_LIKE(1) void failure_prefix_message(const char *format, ...);

/* A result with its message, for later or for another thread. A zeroed one is a success. */
struct saved_failure {
    int result;
    char message[FAILURE_MESSAGE_SIZE];
};

/* Keeps `result` if it is the first failure. */
void failure_save(struct saved_failure *saved, int result);

/* Yields the saved result, and sets its message again. */
static inline int failure_restore(const struct saved_failure *saved)
{
    if (saved->result < 0)
        failure_set_message("%s", saved->message);
    return saved->result;
}

static inline int negative_errno(int code)
{
    int result = -code;
    return result < 0 ? result : -EIO;
}
