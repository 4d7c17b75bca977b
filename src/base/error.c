#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

static _Thread_local char message[FAILURE_MESSAGE_SIZE];

const char *failure_message(void)
{
    return message;
}

static void compose(const char *format, va_list arguments, const char *cause)
{
    int saved_errno = errno;
    char composed[sizeof(message)];
    size_t length = (size_t)vsnprintf(composed, sizeof(composed), format, arguments);

    if (cause && length < sizeof(composed) &&
        snprintf(composed + length, sizeof(composed) - length, ": %s", cause) < 0)
        composed[length] = '\0';
    memcpy(message, composed, strlen(composed) + 1);
    errno = saved_errno;
}

void failure_set_message(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    compose(format, arguments, NULL);
    va_end(arguments);
}

int failure_set_errno_message(const char *format, ...)
{
    int code = errno;
    char description[128];
    va_list arguments;

    va_start(arguments, format);
    compose(format, arguments, strerror_r(code, description, sizeof(description)));
    va_end(arguments);
    return code;
}

void failure_prefix_message(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    compose(format, arguments, message);
    va_end(arguments);
}

void failure_save(struct saved_failure *saved, int result)
{
    if (result < 0 && saved->result == 0) {
        saved->result = result;
        snprintf(saved->message, sizeof(saved->message), "%s", failure_message());
    }
}
