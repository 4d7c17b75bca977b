/* The string by which the vendors' tables tell processors apart. */
#include "kernel/vendor_internal.h"

#include "base/file.h"
#include "base/lack_of_memory.h"
#include "base/path.h"

#include <regex.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

/* Fields of Arm's MIDR_EL1 that make up a revision, as in r1p2. */
#define MIDR_REVISION UINT64_C(0x00f0000f)

static struct processor_id ask_processor(void)
{
    struct processor_id id = {""};
#ifdef __x86_64__
    unsigned vendor[3] = {0}, signature = 0, unused;

    __get_cpuid(0, &unused, &vendor[0], &vendor[2], &vendor[1]);
    __get_cpuid(1, &signature, &unused, &unused, &unused);
    unsigned family = signature >> 8 & 0xf, model = signature >> 4 & 0xf;
    if (family >= 6)
        model |= signature >> 12 & 0xf0;
    if (family == 0xf)
        family += signature >> 20 & 0xff;
    snprintf(id.text, sizeof(id.text), "%.12s-%u-%X-%X", (const char *)vendor, family, model,
             signature & 0xf);
#endif
    return id;
}

struct processor_id processor_id_of_cpu(int cpu)
{
    const char *given = secure_getenv("PERF_CPUID");
    struct formatted_path midr =
        format_path("%s/devices/system/cpu/cpu%d/regs/identification/midr_el1", sysfs_root(), cpu);
    struct processor_id id = {""};

    if (given && *given)
        snprintf(id.text, sizeof(id.text), "%s", given);
    else if (file_read_line(midr.text, id.text, sizeof(id.text)) < 0)
        return ask_processor();
    return id;
}

struct processor_id processor_id_read(void)
{
    return processor_id_of_cpu(0);
}

int regex_matches_whole(const char *pattern, const char *string)
{
    regex_t regex;
    regmatch_t match;

    int status = regcomp(&regex, pattern, REG_EXTENDED);
    if (status == REG_ESPACE)
        return out_of_memory();
    if (status != 0)
        return failure(EINVAL, "'%.100s' is no regular expression", pattern);
    bool lacked_memory = LACKED_MEMORY((status = regexec(&regex, string, 1, &match, 0)) != 0);
    regfree(&regex);
    if (lacked_memory)
        return out_of_memory();
    return status == 0 && match.rm_so == 0 && !string[match.rm_eo];
}

int processor_id_compare(const struct processor_id *id, const char *pattern)
{
    if (processor_id_is_arm(id)) {
        /* A table holds for its own revision of a core, and for later ones. */
        uint64_t own = strtoull(id->text, NULL, 16), wanted = strtoull(pattern, NULL, 16);
        return !((own ^ wanted) & ~MIDR_REVISION) && own >= wanted;
    }

    /* Most patterns leave out the stepping, which is the fourth part. */
    struct processor_id model = *id;
    char *stepping = model.text;
    for (int part = 1; part < 4 && stepping; part++)
        stepping = strchr(stepping + !!*stepping, '-');
    if (stepping)
        *stepping = '\0';
    return regex_matches_whole(pattern, id->text) ?: regex_matches_whole(pattern, model.text);
}

bool processor_id_matches(const struct processor_id *id, const char *pattern)
{
    return processor_id_compare(id, pattern) > 0;
}
