#include "support/made_up_sysfs.h"

#include "base/memory.h"
#include "support/check.h"

#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>

static const char TEMPLATE[] = "/tmp/perk-sysfs-XXXXXX";
static char root[sizeof(TEMPLATE)];

void sysfs_make(const char *const files[][2], size_t count)
{
    memcpy(root, TEMPLATE, sizeof(root));
    require(mkdtemp(root));
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *path = mem_printf("%s/%s", root, files[i][0]);
        require(path);
        for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/'));) {
            *slash = '\0';
            mkdir(path, 0700);
            *slash = '/';
        }
        FILE *file = fopen(path, "we");
        require(file);
        fprintf(file, "%s\n", files[i][1]);
        fclose(file);
    }
    require(setenv("SYSFS_PATH", root, 1) == 0 && setenv("TRACEFS_PATH", root, 1) == 0);
}

static int remove_entry(const char *path, __attribute__((unused)) const struct stat *status,
                        __attribute__((unused)) int kind, __attribute__((unused)) struct FTW *walk)
{
    return remove(path);
}

void sysfs_remove(void)
{
    require(unsetenv("SYSFS_PATH") == 0 && unsetenv("TRACEFS_PATH") == 0);
    require(nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0);
}
