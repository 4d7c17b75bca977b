/*
 * An optional library, loaded when first needed: to relocate its tables, and those of the libraries
 * that it brings, would add milliseconds to the start of every command.
 *
 *     #define PFM_CALLS(X) X(pfm_initialize) X(pfm_strerror)
 *     SHARED_LIBRARY(libpfm, "libpfm.so.4", PFM_CALLS)
 *
 * defines libpfm_load(), which any thread may call. If that is true, libpfm.pfm_strerror() works.
 */
#pragma once

#include "build_options.h"

#include <pthread.h>
#include <stdbool.h>

/* `calls` gets a pointer for each of `names`, which end with NULL. The library stays. */
bool shared_library_load(const char *file, const char *const *names, void *calls);

#define SHARED_LIBRARY_POINTER(call) __typeof__(call) *(call);
#define SHARED_LIBRARY_NAME(call) #call,
#define SHARED_LIBRARY_ADDRESS(call) call,

#if PERK_STATIC
#define SHARED_LIBRARY(library, file, CALLS)      \
    static const struct {                         \
        CALLS(SHARED_LIBRARY_POINTER)             \
    }(library) = {CALLS(SHARED_LIBRARY_ADDRESS)}; \
                                                  \
    static bool library##_load(void)              \
    {                                             \
        return true;                              \
    }
#else
#define SHARED_LIBRARY(library, file, CALLS)                                  \
    static struct {                                                           \
        CALLS(SHARED_LIBRARY_POINTER)                                         \
        bool is_loaded;                                                       \
    }(library);                                                               \
                                                                              \
    static void library##_load_once(void)                                     \
    {                                                                         \
        static const char *const names[] = {CALLS(SHARED_LIBRARY_NAME) NULL}; \
        (library).is_loaded = shared_library_load(file, names, &(library));   \
    }                                                                         \
                                                                              \
    static bool library##_load(void)                                          \
    {                                                                         \
        static pthread_once_t once = PTHREAD_ONCE_INIT;                       \
        pthread_once(&once, library##_load_once);                             \
        return (library).is_loaded;                                           \
    }
#endif

/* "libcapstone.so.4", for a version that the library's header gives as a macro. */
#define SHARED_LIBRARY_FILE(stem, version) stem ".so." SHARED_LIBRARY_QUOTE(version)
#define SHARED_LIBRARY_QUOTE(word) #word
