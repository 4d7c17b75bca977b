#include "session/filter/plugin_output.h"

static ssize_t write_bytes(void *cookie, const char *bytes, size_t size)
{
    struct plugin_output *output = cookie;

    if (output->holder)
        text_add_bytes(output->holder, bytes, size);
    else if (!output->failure)
        output->failure = output->sink.write(output->sink.context, bytes, size);
    return output->failure ? 0 : (ssize_t)size;
}

int plugin_output_open(struct plugin_output *output)
{
    output->stream = fopencookie(output, "w", (cookie_io_functions_t){.write = write_bytes});
    return output->stream ? 0 : out_of_memory();
}

int plugin_output_flush(struct plugin_output *output)
{
    (void)fflush(output->stream); /* write_bytes() keeps the failure */
    if (output->failure)
        return failure(-output->failure, "cannot write what a plugin printed: %s",
                       strerror(-output->failure));
    return output->holder ? text_status(output->holder) : 0;
}
