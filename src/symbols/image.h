/* The ELF files behind a binary, for the loaders of its tables. */
#pragma once

#include "symbols/binary.h"

#include <libelf.h>

enum image_role {
    IMAGE_CODE,  /* the file that was mapped */
    IMAGE_DEBUG, /* the one with its DWARF: a separate debug file, or else the same file */
};

/* libelf's handles are not thread-safe, so each loader opens an image of its own. */
struct image {
    Elf *elf;               /* NULL if the file is missing, damaged or not the one that ran */
    struct file_copy *copy; /* what `elf` reads */
    char *path;             /* where it was found, if it is a file */
    bool may_be_cached;     /* tables that are made from it */
};

/* Is given each of the files that a bundle needs, with its name there. */
struct image_visitor {
    int (*visit)(void *context, const char *name, const struct image *image);
    void *context;
};

/* Holds no file descriptor afterwards. Fails only for want of memory. */
MUST_CHECK int image_open(struct binary *binary, enum image_role role, struct image *image);
void image_close(struct image *image);
