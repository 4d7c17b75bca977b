/* Reads the input as a recording of memory accesses, with the flags that its size picks. */
#include "support/fuzzing.h"
#include "views/c2c/c2c.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    const struct c2c_options options = {
        .coalescing = {"tid,iaddr", .has = {[COALESCE_TID] = true, [COALESCE_IADDR] = true}},
        .node_info = (enum c2c_node_info)(size % 3),
        .shows_all = true,
    };
    char path[32];
    AUTO_CLOSE int fd = file_in_memory(bytes, size, path);
    AUTO(session) struct session *session = NULL;

    int result = session_open(&(struct session_options){.input = path, .jobs = 1}, &session);
    if (result == 0)
        result = c2c_write(session, &options, &(struct sink){discard});
    if (result < 0 && !*failure_message())
        abort();
    return 0;
}
