/* Reads the input as a recording, through the whole session, and prints it to nowhere. */
#include "views/script/script.h"

#include <stdio.h>
#include <sys/mman.h>

static int discard(void *context, const void *bytes, size_t size)
{
    (void)context;
    (void)bytes;
    (void)size;
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    AUTO_CLOSE int fd = memfd_create("input", 0);
    AUTO(session) struct session *session = NULL;
    char path[32];

    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    if (file_write_all(fd, bytes, size, path) < 0)
        abort();

    int result = session_open(&(struct session_options){.input = path, .jobs = 1}, &session);
    if (result == 0)
        result = script_print(session, &(struct script_options){0}, (struct sink){discard});
    if (result < 0 && !*failure_message())
        abort();
    return 0;
}
