/* A program, a library, a vmlinux or a module, opened to find places in it by name. */
#pragma once

#include "base/arena.h"
#include "symbols/elf_file.h"

#include <limits.h>

#ifdef __aarch64__
#define OWN_MACHINE EM_AARCH64
#else
#define OWN_MACHINE EM_X86_64
#endif

struct executable_function {
    uint64_t address; /* a link address */
    uint64_t size;
    bool is_exported;
    bool is_resolver; /* of an ifunc */
    const char *symbol;
    const char *stem; /* the same, without the suffixes of a copy */
    const char *name; /* that, demangled */
};

typedef VEC(struct executable_function) executable_functions;

/* A zeroed one can be released. It must not move. */
struct executable {
    struct symbol_options options; /* its symfs and symbol_dir may be set before it is opened */
    char path[PATH_MAX];
    int fd;           /* open while `binary` is set */
    uint16_t machine; /* EM_* */
    bool is_kernel;
    bool is_running;       /* that kernel, or its module */
    const char *module;    /* its name, or NULL */
    struct binary *binary; /* NULL for a kernel or a module whose file is not there */
    struct image code;
    struct image debug;
    segment_list segments;
    struct sources *sources; /* see executable_has_dwarf() */
    struct arena strings;

    bool has_functions; /* function_offset.h has loaded the rest */
    bool may_throw;     /* it has exceptions, or Rust's panics */
    executable_functions functions;
    struct go_table *go; /* or NULL */
};

#define AUTO_EXECUTABLE CLEANUP(executable_release)

/* A name without a slash is looked for on $PATH, in the working directory, and among libraries. */
MUST_CHECK int executable_open(const char *name, struct executable *program);

/* `path` is as a process with that root sees it. Debug files are looked for there too. */
MUST_CHECK int executable_open_in_root(const char *root, const char *path,
                                       struct executable *program);

/*
 * `module` is NULL, a name, or the path of a .ko. Without a file, this looks for that of the
 * running kernel or module, which need not be there.
 */
MUST_CHECK int executable_open_kernel(const char *vmlinux, const char *module,
                                      struct executable *program);
void executable_release(struct executable *program);

/* Returns 1 or 0. The first call loads it. */
MUST_CHECK int executable_has_dwarf(struct executable *program);

/* Fails, and says how to get it, unless it has DWARF. */
MUST_CHECK int executable_need_dwarf(struct executable *program);

/* Returns a descriptor of a copy of a kernel module that has been given addresses. */
MUST_CHECK int module_link(const char *path, Elf *elf);

/* The offset in the file of a link address. */
MUST_CHECK int executable_offset(const struct executable *program, uint64_t address,
                                 uint64_t *offset);

/* One site of a USDT probe. Addresses are link addresses. */
struct marker {
    const char *name; /* PROVIDER:NAME */
    uint64_t address;
    uint64_t semaphore;   /* or 0 */
    const char *operands; /* as the assembler had them: "-4@%edi 8@16(%rsp)" */
};

typedef VEC(struct marker) markers;

/* Those that match a glob of [PROVIDER:]NAME. */
MUST_CHECK int executable_list_markers(struct executable *program, const char *glob,
                                       markers *found);
