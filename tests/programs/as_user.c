/* as_user [--perfmon] COMMAND...: runs a command as an ordinary user, perhaps with CAP_PERFMON. */
#include <err.h>
#include <grp.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    USER = 1000
};

static int keep_perfmon(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    unsigned mask = CAP_TO_MASK(CAP_PERFMON);

    sets[CAP_TO_INDEX(CAP_PERFMON)] = (struct __user_cap_data_struct){mask, mask, mask};
    return syscall(SYS_capset, &header, sets) ||
           prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_PERFMON, 0, 0);
}

int main(int argc, char **argv)
{
    int has_perfmon = argc > 1 && strcmp(argv[1], "--perfmon") == 0;

    if (prctl(PR_SET_KEEPCAPS, has_perfmon) || setgroups(0, NULL) || setgid(USER) || setuid(USER) ||
        (has_perfmon && keep_perfmon()))
        err(125, "cannot become a user");
    execvp(argv[1 + has_perfmon], argv + 1 + has_perfmon);
    err(127, "cannot run the command");
}
