/*
 * What every public header needs, and the conventions that they share.
 *
 * A program that was built against one release runs with every later one, and compiles with it,
 * unless the changelog gives an upgrade step.
 *
 * A call that can fail returns a negative errno, and perk_last_error() then has the cause. A PERK_
 * flag that the library does not know fails with EINVAL.
 *
 * A pointer may be NULL only where that is said. The library copies what it needs of strings and
 * structs, so they need not outlive the call. What it returns belongs to the handle that it came
 * from; free only handles, each with its own call.
 *
 * A struct that starts with `size` may grow. Set that to its sizeof, and what you do not use to 0.
 * A library newer than your program takes the members that you lack as 0, and writes none of them.
 * An older one fails with E2BIG if you set a member that it lacks, and stores 0 in such a member.
 *
 * So it is with struct perf_event_attr, whose size is that of your <linux/perf_event.h>.
 */
#ifndef PERK_BASE_H
#define PERK_BASE_H

/* The version of these headers. */
#define PERK_VERSION_MAJOR 0
#define PERK_VERSION_MINOR 1
#define PERK_VERSION_PATCH 0

#define PERK_API __attribute__((visibility("default")))

#ifdef __cplusplus
#define PERK_BEGIN_DECLARATIONS extern "C" {
#define PERK_END_DECLARATIONS }
#else
#define PERK_BEGIN_DECLARATIONS
#define PERK_END_DECLARATIONS
#endif

PERK_BEGIN_DECLARATIONS

/*
 * Why this thread's last failed call failed, with the fix if there is one. It may have several
 * lines, and is valid until the thread's next call into the library.
 */
PERK_API const char *perk_last_error(void);

/* The version of the library in use, as in "1.2.3". Any thread may call it. */
PERK_API const char *perk_version(void);

PERK_END_DECLARATIONS

#endif
