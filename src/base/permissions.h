/* Keeps a file that takes another's place from having more readers than that one had. */
#pragma once

#include "base/error.h"

#include <sys/stat.h>

/*
 * Gives `fd`, which only its owner can read so far, the owner, group, ACL and mode of the file at
 * `path`, whose status is `model`. What cannot be passed on leaves it with fewer readers.
 */
MUST_CHECK int permissions_copy(int fd, const char *path, const struct stat *model);
