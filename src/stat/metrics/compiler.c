#include "stat/metrics/compiler.h"

#include "base/parse.h"
#include "kernel/event_modifiers.h"
#include "kernel/pmu.h"
#include "stat/metrics/built_in.h"

#include <math.h>
#include <stdio.h>
#include <strings.h>

#define IN_PROGRESS UINT64_MAX

struct metric_compiler {
    const struct metric_source *source; /* that of the formula being read */
    const struct vendor_metric *root;
    const char *modifiers;
    struct metric_definition *definition;
    struct expression_scope scope;
    struct map steps; /* from a metric to its step plus 1 */
    bool has_culprit; /* the failure's message names its metric */
};

const char *metric_local_pmu(const struct metric_machine *machine, const char *pmu)
{
    return !machine->is_recorded && !strcmp(pmu, "cpu_core") && !pmu_exists(pmu) ? "cpu" : pmu;
}

/* Puts the failure down to the innermost metric. */
static int compile_text(struct metric_compiler *compiler, const struct vendor_metric *metric,
                        const char *part, const char *text, uint32_t *step)
{
    int result =
        expression_compile(&compiler->definition->expression, text, &compiler->scope, step);

    if (result >= 0 || result == -ENOMEM || compiler->has_culprit)
        return result;
    compiler->has_culprit = true;
    return failure_context(result, "%s%sthe %s of %s", metric->file, *metric->file ? ": " : "",
                           part, metric->name);
}

static int compile_formula(struct metric_compiler *compiler, const struct vendor_metric *metric,
                           uint32_t *step)
{
    uint64_t known = map_get(&compiler->steps, (uintptr_t)metric);

    if (known == IN_PROGRESS)
        return failure(EINVAL, "%s is defined by itself", metric->name);
    *step = (uint32_t)known - 1;
    if (known)
        return 0;
    TRY(map_put(&compiler->steps, (uintptr_t)metric, IN_PROGRESS));
    TRY(compile_text(compiler, metric, "formula", metric->expression, step));
    return map_put(&compiler->steps, (uintptr_t)metric, *step + UINT64_C(1));
}

/* Each kind of core has its own metric of a name. */
static const struct vendor_metric *find_in(const struct metric_source *source, const char *name,
                                           const char *pmu, bool sees_steps)
{
    const struct vendor_metric *found = NULL;

    for (size_t i = 0; i < source->count; i++) {
        const struct vendor_metric *metric = &source->items[i];

        if (strcmp(metric->name, name) != 0 || !(sees_steps || *metric->description))
            continue;
        if (!strcmp(metric->pmu, pmu))
            return metric;
        if (!is_core_kind(metric->pmu) || !is_core_kind(pmu))
            found = found ?: metric;
    }
    return found;
}

/* EVENT:R is the event's mean latency, which the tables list. */
static int add_latency(struct metric_compiler *compiler, const char *name, uint32_t *step)
{
    const struct vendor_tables *tables = compiler->source->metrics->tables;
    const char *start = ends_with(name, "@R") ? strchr(name, '@') + 1 : name;
    size_t length = strcspn(start, "@:");
    struct expression_step number = {EXPRESSION_NUMBER, .value = NAN};

    for (size_t i = 0; tables && i < tables->events.count; i++) {
        const struct vendor_event *event = &tables->events.items[i];

        if (!strncasecmp(event->name, start, length) && !event->name[length] &&
            *event->retirement_latency)
            TRY(parse_decimal(event->retirement_latency, &number.value));
    }
    return expression_add(&compiler->definition->expression, number, step);
}

static int find_metric(void *context, const char *name, uint32_t *step)
{
    struct metric_compiler *compiler = context;
    const struct metric_source *own = compiler->source;

    if (ends_with(name, ":R") || ends_with(name, "@R"))
        return add_latency(compiler, name, step) ?: 1;
    for (const struct metric_source *source = own; source; source = source->fallback) {
        const struct vendor_metric *metric =
            find_in(source, name, compiler->root->pmu, source == own);
        if (!metric)
            continue;

        compiler->source = source;
        int result = compile_formula(compiler, metric, step);
        compiler->source = own;
        return result ?: 1;
    }
    return 0;
}

/* perf's common tables write task-clock as software@task-clock,name=task-clock@. */
static bool names_software_event(const char *name)
{
    const char *terms = name + strcspn(name, "@"), *rest = terms + strcspn(terms, ",=");
    return starts_with(name, "software@") && (!*rest || starts_with(rest, ",name="));
}

/* A formula has PMU@TERMS@ for PMU/TERMS/, and leaves out the kind of core that it is for. */
static int spell_event(const struct metric_compiler *compiler, const char *name, const char *body,
                       const char **spelled)
{
    const struct metric_machine *machine = compiler->source->machine;
    const char *kind = metric_local_pmu(machine, compiler->root->pmu);
    const char *first = strchr(name, '@'), *last = strrchr(name, '@'), *colon = strrchr(name, ':');
    const char *rest = colon && looks_like_modifiers(colon + 1) ? colon : strchr(name, '\0');
    struct event_spec generic = {0};
    bool is_of_no_core = generic_event_find(name, &generic) && !spec_is_of_core(&generic);
    AUTO_FREE char *text = NULL;

    if (first != last && names_software_event(name)) {
        text = mem_strndup(first + 1, strcspn(first + 1, ",@"));
    } else if (first != last) {
        /* Such a term needs no help from the kernel: a metric takes its kind's share of a clock. */
        const char *end = strstr(first, ",cpu=cpu_") ?: last;
        AUTO_FREE char *pmu = TRY_MEMORY(mem_strndup(name, (size_t)(first - name)));
        text = mem_printf("%s/%.*s/%s", metric_local_pmu(machine, pmu), (int)(end - first - 1),
                          first + 1, last + 1);
    } else if (is_core_kind(kind) && !is_of_no_core && strncasecmp(name, "UNC_", 4) != 0) {
        text = mem_printf("%s/%.*s/%s", kind, body ? INT_MAX : (int)(rest - name), body ?: name,
                          rest + !!*rest);
    } else {
        text = mem_strdup(body ?: name);
    }
    for (const char *letter = compiler->modifiers; text && *letter && !generic.tool; letter++) {
        AUTO_FREE char *plain = TAKE(text);
        text = name_with_modifier(plain, *letter);
    }
    *spelled = TRY_MEMORY(text ? arena_strdup(&compiler->source->metrics->strings, text) : NULL);
    return 0;
}

static int make_operand(const struct metric_compiler *compiler, const char *name,
                        struct metric_operand *operand)
{
    const struct metric_source *source = compiler->source;
    const char *pmu = compiler->root->pmu;
    uint64_t code = source->fallback ? 0 : built_in_event_code(&source->processor, pmu, name);
    char raw[32];

    *operand = (struct metric_operand){.position = NO_POSITION,
                                       .is_elapsed_time = !strcasecmp(name, "duration_time")};
    snprintf(raw, sizeof(raw),
             is_core_kind(metric_local_pmu(source->machine, pmu)) ? "config=%#llx" : "r%llx",
             (unsigned long long)code);
    TRY(spell_event(compiler, name, NULL, &operand->name));
    operand->syntax = operand->name;
    return code ? spell_event(compiler, name, raw, &operand->syntax) : 0;
}

static int number_event(void *context, const char *name, uint32_t *event)
{
    struct metric_compiler *compiler = context;
    struct metric_definition *definition = compiler->definition;
    struct metric_operand operand;

    TRY(make_operand(compiler, name, &operand));
    for (*event = 0; *event < definition->operands.count; ++*event) {
        if (!strcasecmp(definition->operands.items[*event].syntax, operand.syntax))
            return 0;
    }
    return vec_push(&definition->operands, operand);
}

/* Fails with ENOENT if there is no such event. */
static int check_operand(const struct metric_source *source, const struct metric_operand *operand)
{
    const struct event_specs *counted = source->machine->counted;
    CLEANUP(event_specs_release)
    struct event_specs trial = {.tables = source->metrics->tables ?: &no_vendor_tables};

    if (operand->is_elapsed_time)
        return 0;
    if (!counted) {
        int result = event_specs_parse(&trial, operand->syntax);
        if (result == 0 && trial.written_count > 1)
            return failure(EINVAL, "'%.200s' stands for several events", operand->name);
        return result < 0 && result != -ENOMEM ? -ENOENT : result;
    }
    vec_each(spec, &counted->list) {
        if (metric_event_fits(spec, operand->name))
            return 0;
    }
    return failure(ENOENT, "'%s' was not counted", operand->name);
}

static int answer(void *context, enum expression_question question, const char *name, double *value)
{
    const struct metric_compiler *compiler = context;
    struct metric_operand operand;

    if (question == QUESTION_LITERAL)
        return metric_literal(compiler->source->machine, name, value);
    if (question == QUESTION_CPUID) {
        *value = processor_id_matches(&compiler->source->processor, name);
        return 0;
    }
    TRY(make_operand(compiler, name, &operand));
    int result = check_operand(compiler->source, &operand);
    *value = result == 0;
    return result == -ENOENT ? 0 : result;
}

static int compile_results(struct metric_compiler *compiler)
{
    const struct vendor_metric *metric = compiler->root;
    struct metric_definition *definition = compiler->definition;
    uint32_t *results = definition->results;

    TRY(compile_formula(compiler, metric, &results[RESULT_VALUE]));
    TRY(compile_text(compiler, metric, "threshold", *metric->threshold ? metric->threshold : "NaN",
                     &results[RESULT_THRESHOLD]));
    return expression_prune(&definition->expression, results, RESULT_COUNT);
}

/* A threshold makes do without the events that are missing. */
static int check_operands(const struct metric_source *source, struct metric_definition *definition)
{
    const struct expression *expression = &definition->expression;
    AUTO_FREE bool *is_needed = TRY_MEMORY(mem_zeroed(expression->steps.count, sizeof(bool)));

    expression_mark_needed(expression, definition->results[RESULT_VALUE], is_needed);
    vec_each(step, &expression->steps) {
        if (!expression_step_has_event(step))
            continue;
        struct metric_operand *operand = &definition->operands.items[step->event];
        operand->is_needed |= is_needed[step - expression->steps.items];
        operand->is_wanted = operand->is_needed || !source->options->no_threshold;
    }
    vec_each(operand, &definition->operands) {
        int result = operand->is_wanted ? check_operand(source, operand) : 0;

        if (result < 0 && (operand->is_needed || result != -ENOENT))
            return failure_context(result, "metric %s", definition->name);
        operand->is_wanted &= result == 0;
    }
    return 0;
}

static int describe(const struct metric_compiler *compiler, struct metric_definition *definition)
{
    const struct vendor_metric *metric = compiler->root;
    AUTO_TEXT struct text label = {0};
    const char *unit;

    int result = vendor_scale_parse(metric->scale_unit, &definition->scale, &unit);
    if (result < 0)
        return failure_context(result, "%s: the ScaleUnit of %s", metric->file, metric->name);
    definition->decimals = *metric->scale_unit ? 1 : 2;
    if (*metric->scale_unit)
        text_printf(&label, "%s  ", unit);
    text_printf(&label, "%s%s%s", metric->name, *compiler->modifiers ? ":" : "",
                compiler->modifiers);
    if (strchr(metric->expression, '?'))
        text_printf(&label, "_%u", compiler->scope.parameter);
    definition->name = metric->name;
    definition->label =
        TRY_MEMORY(arena_strdup(&compiler->source->metrics->strings, text_string(&label)));
    return text_status(&label);
}

int metric_compile(const struct metric_source *source, const struct vendor_metric *metric,
                   const char *modifiers, unsigned parameter, struct metric_definition *definition)
{
    struct metric_compiler compiler = {
        source, metric, modifiers, definition,
        .scope = {find_metric, number_event, answer, &compiler, parameter}};

    int result = compile_results(&compiler);
    map_release(&compiler.steps);
    TRY(result);
    TRY(describe(&compiler, definition));
    return check_operands(source, definition);
}

void metric_definition_release(struct metric_definition *definition)
{
    expression_release(&definition->expression);
    vec_release(&definition->operands);
}
