#include "base/notify.h"

#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

void notify(const struct notifier *notifier, const char *format, ...)
{
    if (!notifier || !notifier->note)
        return;

    char message[FAILURE_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    notifier->note(notifier->context, message);
}

void notify_progress(const struct notifier *notifier, const char *activity, uint64_t done,
                     uint64_t total)
{
    if (notifier && notifier->progress)
        notifier->progress(notifier->context, activity, done, total);
}
