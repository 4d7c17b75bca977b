/* The input is both CoreSight's AUXTRACE_INFO and its frames. OpenCSD is not fuzzed here. */
#include "decode/coresight/frames.h"
#include "session/trace/coresight/settings.h"

static int check_run(void *context, const struct etm_run *run)
{
    size_t *last_offset = context;

    if (!run->size || run->size > sizeof(run->bytes) || !run->trace_id ||
        run->trace_id >= ETM_TRACE_IDS || run->offset < *last_offset)
        abort();
    *last_offset = run->offset;
    return 0;
}

/* The parts of a stream follow one another, and each reads only what is there. */
static void check_parts(const uint8_t *bytes, size_t size)
{
    const struct etm_registers registers = {ETM_PROTOCOL_ETM4};

    for (struct etm_part part = {bytes}; part.until < size;) {
        size_t last_until = part.until;
        part = etm_next_part(&registers, part, size, 1);
        if (part.from != last_until || part.start > part.from || part.until <= part.from ||
            part.end < part.until || part.end > size ||
            (part.from && etm_find_sync(bytes, size, part.start) != part.start))
            abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    CLEANUP(etm_settings_release) struct etm_settings settings = {0};
    AUTO_TEXT struct text text = {0};
    size_t last_offset = 0;
    size_t used;

    if (etm_settings_parse(&settings, cursor_over(bytes, size, false)) == 0 &&
        !settings.units.count)
        abort();
    etm_dump_settings(&text, cursor_over(bytes, size, false));

    if (etm_frames_split(bytes, size, check_run, &last_offset, &used) < 0 || last_offset > used ||
        (used < size && !etm_frames_start_with_barrier(bytes + used, size - used)))
        abort();
    etm_looks_unframed(bytes, size);
    check_parts(bytes, size);
    return 0;
}
