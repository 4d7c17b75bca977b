#include "base/sized.h"

enum {
    LARGEST_PLAUSIBLE_SIZE = 4096
};

static int read_size(const void *theirs, size_t *size)
{
    *size = theirs ? *(const size_t *)theirs : 0;
    /* One word is the size of a pointer to the struct, and a part of one could be half an address.
     */
    if (*size <= sizeof(size_t) || *size % sizeof(size_t) || *size > LARGEST_PLAUSIBLE_SIZE)
        return failure(EINVAL, "the size member of a struct must be set to its sizeof");
    return 0;
}

int sized_import_bytes(void *ours, size_t our_size, const void *theirs)
{
    size_t size;
    TRY(read_size(theirs, &size));

    for (size_t i = our_size; i < size; i++) {
        if (((const char *)theirs)[i])
            return failure(E2BIG, "a struct sets a member that this libperk is too old to know");
    }
    memset(ours, 0, our_size);
    memcpy(ours, theirs, MIN(size, our_size));
    return 0;
}

int sized_export_bytes(void *theirs, const void *ours, size_t our_size)
{
    size_t size;
    TRY(read_size(theirs, &size));

    size_t shared = MIN(size, our_size);
    memcpy(theirs, ours, shared);
    memset((char *)theirs + shared, 0, size - shared);
    *(size_t *)theirs = size;
    return 0;
}
