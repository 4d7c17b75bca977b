/*
 * Each of these runs a session, in the place of perk_session_run(), and writes to `fd` what the
 * command of that name would. `options` may be NULL, and so may each string in them. `fd` stays
 * open. A pipe without a reader raises SIGPIPE, as in write().
 *
 * Threads: see <perk/session.h>. The session's own threads write to `fd` too.
 */
#ifndef PERK_VIEWS_H
#define PERK_VIEWS_H

#include <perk/session.h>

PERK_BEGIN_DECLARATIONS

struct perk_script_options {
    size_t size;
    const char *fields; /* as for -F */
};

PERK_API int perk_session_script(struct perk_session *session,
                                 const struct perk_script_options *options, int fd);

/* As for --no-children. */
#define PERK_REPORT_NO_CHILDREN 1U
/* As for -g none. */
#define PERK_REPORT_NO_GRAPHS 2U

struct perk_report_options {
    size_t size;
    uint64_t flags;     /* PERK_REPORT_* */
    const char *sort;   /* as for --sort */
    const char *fields; /* as for --fields */
};

PERK_API int perk_session_report(struct perk_session *session,
                                 const struct perk_report_options *options, int fd);

/* A picture of one event, instead of an HTML page. */
#define PERK_FLAMEGRAPH_SVG 1U

struct perk_flamegraph_options {
    size_t size;
    uint64_t flags; /* 0 or PERK_FLAMEGRAPH_SVG */
    const char *title;
    /*
     * The full name of the one to draw; else the first that has samples. On a hybrid CPU,
     * "cycles:P" is all kinds of core, and "cpu_atom/cycles/P" is one.
     */
    const char *event;
};

/* Fails with ENODATA if there is no sample to draw. */
PERK_API int perk_session_flamegraph(struct perk_session *session,
                                     const struct perk_flamegraph_options *options, int fd);

PERK_END_DECLARATIONS

#endif
