/* Reads the input as a recording, through the whole session, and prints it to nowhere. */
#include "support/fuzzing.h"
#include "views/script/script.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    char path[32];
    AUTO_CLOSE int fd = file_in_memory(bytes, size, path);
    AUTO(session) struct session *session = NULL;

    int result = session_open(&(struct session_options){.input = path, .jobs = 1}, &session);
    if (result == 0)
        result = script_print(session, &(struct script_options){0}, (struct sink){discard});
    if (result < 0 && !*failure_message())
        abort();
    return 0;
}
