#include "cli/command.h"
#include "kernel/trial.h"

static int run_doctor(const struct invocation *invocation)
{
    AUTO_TEXT struct text report = {0};
    struct policy policy;

    (void)invocation;
    policy_read(&policy);
    int can_profile = checkup_run(&policy, &report);
    TRY(can_profile);
    TRY(sink_flush(&console_stdout, &report));
    return can_profile ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command doctor_command = {
    .name = "doctor",
    .summary = "Show what you can measure here, and how to fix the rest",
    .usage = "",
    .syntax = {.groups = (const struct flag_group[]){{0}}},
    .run = run_doctor,
};
