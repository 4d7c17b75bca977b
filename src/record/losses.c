/* What the kernel could not deliver: records of it for the file, and advice for the user. */
#include "record/recorder_state.h"

#include "base/percent.h"
#include "format/encode.h"

#include <inttypes.h>

int losses_add(struct recorder *recorder, struct stage *stage)
{
    const struct event_specs *specs = &recorder->specs;
    AUTO_TEXT struct text records = {0};

    vec_each(counter, &recorder->counters.list) {
        const struct event *event =
            counter->fd < 0 ? NULL : header_event_by_id(&recorder->header, counter->id);
        uint64_t written = map_get(&recorder->losses, counter->id);
        uint64_t lost = 0;

        /* A stand-in may have settled for less than its event, and then ends with its id. */
        if (event && specs->list.items[counter->event].attr.read_format & PERF_FORMAT_LOST)
            TRY(counter_read_lost(counter, &lost));
        if (lost <= written)
            continue;
        encode_lost_samples(&records, event, counter->id, lost - written);
        recorder->total_lost += lost - written;
        TRY(map_put(&recorder->losses, counter->id, lost));
    }
    return stage_add_text(stage, &records);
}

void losses_report(const struct record_tally *tally, const struct buffers *buffers,
                   const struct notifier *notifier)
{
    if (tally->lost && buffers->mirrors.count && !buffers_may_have_filled(buffers))
        notify(notifier, "lost %" PRIu64 " sample%s while the buffers were paused for snapshots",
               tally->lost, tally->lost == 1 ? "" : "s");
    else if (tally->lost && !buffers_may_have_filled(buffers))
        notify(notifier,
               "the kernel dropped %" PRIu64 " of %" PRIu64
               " samples although the buffers had room; sample less often with -F or -c",
               tally->lost, tally->lost + tally->samples);
    else if (tally->lost)
        notify(notifier,
               "lost %" PRIu64 " of %" PRIu64
               " samples (%.2f%%) to full buffers; %suse -m %zuK, or sample less often",
               tally->lost, tally->lost + tally->samples,
               percent_of(tally->lost, tally->lost + tally->samples),
               buffers->was_shrunk ? "raise 'ulimit -l' and " : "",
               4 * buffers->forward_size / 1024);
    if (tally->throttles)
        notify(notifier,
               "the kernel paused sampling %" PRIu64 " times to stay within "
               "kernel.perf_event_max_sample_rate; sample less often with -F or -c",
               tally->throttles);
}
