#include "format/feature_text.h"
#include "format/reader.h"
#include "views/inspect/inspect.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <time.h>

int inspect_header(const struct session *session, bool with_topology, const struct sink *sink)
{
    const struct reader *reader = session_reader(session);
    const struct file_layout *layout = &reader->layout;
    AUTO_TEXT struct text text = {0};
    struct stat status;
    char date[64];

    if (fstat(reader->file.fd, &status) < 0)
        return failure_errno("%s", reader->name);
    text_printf(&text,
                "# ========\n"
                "# captured on    : %s"
                "# header version : 1\n"
                "# data offset    : %" PRIu64 "\n"
                "# data size      : %" PRIu64 "\n"
                "# feat offset    : %" PRIu64 "\n",
                ctime_r(&status.st_mtime, date) ?: "\n", layout->data_start,
                layout->data_end - layout->data_start, layout->data_end);
    features_describe(&reader->header, with_topology, &text);
    text_add(&text, "# ========\n#\n");
    return sink_flush(sink, &text);
}
