/*
 * A plugin that prints all it can learn about a sample, and keeps two in three. Arguments:
 * "unbuffered", "brief" to print a count alone, and the name of a function that is to fail.
 */
#include <perf/perf_dlfilter.h>
#include <stdio.h>
#include <string.h>

struct perf_dlfilter_fns perf_dlfilter_fns;

static unsigned count;

static int has_argument(void *ctx, const char *wanted)
{
    int total;
    char **arguments = perf_dlfilter_fns.args(ctx, &total);

    while (total--)
        if (strcmp(arguments[total], wanted) == 0)
            return 1;
    return 0;
}

static void print_state(const char *function, void *ctx)
{
    int total;
    __u32 number;
    struct perf_dlfilter_al al = {.size = sizeof(al)};
    char **arguments = perf_dlfilter_fns.args(ctx, &total);

    printf("%s after %u:", function, count);
    for (int i = 0; i < total; i++)
        printf(" %s", arguments[i]);
    printf(" %d%d%d%d%d %d %d\n", !perf_dlfilter_fns.resolve_ip(ctx),
           !perf_dlfilter_fns.resolve_addr(ctx), !perf_dlfilter_fns.attr(ctx),
           !perf_dlfilter_fns.insn(ctx, &number), !perf_dlfilter_fns.srcline(ctx, &number),
           perf_dlfilter_fns.resolve_address(ctx, 1, &al),
           perf_dlfilter_fns.object_code(ctx, 1, &number, sizeof(number)));
}

int start(void **data, void *ctx)
{
    *data = &count;
    if (has_argument(ctx, "unbuffered"))
        setvbuf(stdout, NULL, _IONBF, 0);
    print_state("start", ctx);
    return has_argument(ctx, "start") ? -5 : 0;
}

int stop(void *data, void *ctx)
{
    print_state("stop", ctx);
    return has_argument(ctx, "stop") || data != &count ? -6 : 0;
}

static void print_bytes(const char *label, const __u8 *bytes, long size)
{
    printf(" %s=", label);
    for (long i = 0; i < size; i++)
        printf("%02x", bytes[i]);
}

static void print_al(const char *label, const struct perf_dlfilter_al *al)
{
    printf("%s:", label);
    if (al && al->dso) {
        printf(" %s+%x %llx %llx-%llx %s %d %d %d %d %s", al->sym ?: "-", al->symoff, al->addr,
               al->sym_start, al->sym_end, al->dso, al->sym_binding, al->is_64_bit,
               al->is_kernel_ip, al->filtered, al->comm ?: "-");
        print_bytes("id", al->buildid, al->buildid_size);
    }
    putchar('\n');
}

static void print_sample(const struct perf_dlfilter_sample *s)
{
    printf("sample: %u %s %llx %d/%d %lld %llx %lld %lld %llu cpu %d flags %x %d %d %x ipc "
           "%llu/%llu\n",
           s->size, s->event, s->ip, s->pid, s->tid, s->time, s->addr, s->id, s->stream_id,
           s->period, s->cpu, s->flags, s->cpumode, s->addr_correlates_sym, s->misc, s->insn_cnt,
           s->cyc_cnt);
    printf("more: %llu %u %u %llx %llx %llx %llu %llu %llu %u %llu %d %d", s->weight, s->ins_lat,
           s->p_stage_cyc, s->transaction, s->data_src, s->phys_addr, s->data_page_size,
           s->code_page_size, s->cgroup, s->raw_size, s->brstack_nr, s->machine_pid, s->vcpu);
    print_bytes("chain", (const __u8 *)s->raw_callchain, (long)s->raw_callchain_nr * 8);
    putchar('\n');
}

static void print_code(const struct perf_dlfilter_sample *sample, void *ctx)
{
    __u8 code[8];
    __u32 length;
    __u32 line = 0;
    const __u8 *instruction = perf_dlfilter_fns.insn(ctx, &length);
    const char *file = perf_dlfilter_fns.srcline(ctx, &line);

    printf("code: %s:%u type %u", line ? file : "-", line, perf_dlfilter_fns.attr(ctx)->type);
    print_bytes("insn", instruction, length);
    print_bytes("bytes", code, perf_dlfilter_fns.object_code(ctx, sample->ip, code, sizeof(code)));
    printf(" unmapped=%d\n", perf_dlfilter_fns.object_code(ctx, 8, code, sizeof(code)));
}

int filter_event_early(void *data, const struct perf_dlfilter_sample *sample, void *ctx)
{
    struct {
        struct perf_dlfilter_al al;
        unsigned long guard;
    } guarded = {{.size = sizeof(guarded.al)}, 1};

    if (++*(unsigned *)data == 5 && has_argument(ctx, "filter_event_early"))
        return -7;
    if (has_argument(ctx, "brief"))
        return count % 3 == 0;
    print_sample(sample);

    /* Only the test's own program has the same names and lines in every tool. */
    const struct perf_dlfilter_al *ip = perf_dlfilter_fns.resolve_ip(ctx);
    if (ip->dso && strstr(ip->dso, "/subject")) {
        const struct perf_dlfilter_al *target = perf_dlfilter_fns.resolve_addr(ctx);
        print_al("ip", ip);
        print_al("addr", target && target->dso == ip->dso ? target : NULL);
        perf_dlfilter_fns.resolve_address(ctx, sample->ip, &guarded.al);
        print_al("address", &guarded.al);
        print_code(sample, ctx);
    }
    return guarded.guard == 1 ? count % 3 == 0 : -1;
}

int filter_event(void *data, const struct perf_dlfilter_sample *sample, void *ctx)
{
    (void)sample;
    (void)ctx;
    printf("[%u] ", *(unsigned *)data);
    return 0;
}

const char *filter_description(const char **long_description)
{
    *long_description = "first line\nsecond line";
    return "Log everything";
}
