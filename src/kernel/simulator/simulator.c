/* The script that a simulator follows, and the passing of its time. */
#include "base/clock.h"
#include "base/sized.h"
#include "kernel/simulator/state.h"

#include <limits.h>
#include <math.h>
#include <sys/eventfd.h>

int perk_simulator_new(struct perk_simulator **simulator)
{
    TRY_MEMORY(*simulator = mem_new(struct perk_simulator));
    **simulator = (struct perk_simulator){
        .lock = PTHREAD_MUTEX_INITIALIZER, .hooks = simulator_hooks, .release = UINT_MAX};
    (*simulator)->hooks.user = *simulator;
    return 0;
}

void perk_simulator_free(struct perk_simulator *simulator)
{
    if (!simulator)
        return;
    vec_each(counter, &simulator->counters) {
        close((*counter)->fd);
        free(*counter);
    }
    vec_each(pmu, &simulator->pmus)
        cpu_list_release(&pmu->cpus);
    vec_release(&simulator->pmus);
    vec_release(&simulator->events);
    vec_release(&simulator->counters);
    vec_release(&simulator->failures);
    free(simulator);
}

const struct perk_hooks *perk_simulator_hooks(struct perk_simulator *simulator)
{
    return &simulator->hooks;
}

struct simulated_counter *simulator_counter(const struct perk_simulator *simulator, int fd)
{
    vec_each(counter, &simulator->counters) {
        if ((*counter)->fd == fd)
            return *counter;
    }
    return NULL;
}

const struct simulated_pmu *simulator_pmu(const struct perk_simulator *simulator, uint32_t type)
{
    vec_each(pmu, &simulator->pmus) {
        if (pmu->type == type)
            return pmu;
    }
    return NULL;
}

struct perk_simulated_event *simulator_event(const struct perk_simulator *simulator, uint32_t type,
                                             uint64_t config)
{
    vec_each(event, &simulator->events) {
        if (event->type == type && event->config == config)
            return event;
    }
    return NULL;
}

/* On a model, a generic event stands for its like on every kind of core, under any code. */
const struct perk_simulated_event *simulator_script(const struct perk_simulator *simulator,
                                                    const struct simulated_counter *counter)
{
    const struct perk_simulated_event *event =
        simulator_event(simulator, counter->attr.type, counter->attr.config);

    return event || !simulator->cpu_count
               ? event
               : simulator_event(simulator, counter->generic.type, counter->generic.config);
}

int simulator_add_pmu(struct perk_simulator *simulator, const struct perk_simulated_pmu *pmu,
                      const struct pmu_model *model)
{
    AUTO_CPU_LIST struct cpu_list cpus = {0};

    if (pmu->driver > PERK_DRIVER_CORESIGHT)
        return failure(EINVAL, "the simulator has no driver %u", pmu->driver);
    TRY(cpu_list_parse(&cpus, pmu->cpus ?: ""));

    SIMULATOR_LOCK(simulator);
    if (simulator_pmu(simulator, pmu->type))
        return failure(EEXIST, "the simulator already has a PMU of type %u", pmu->type);
    TRY(vec_push(&simulator->pmus, (struct simulated_pmu){pmu->type, pmu->counters, cpus,
                                                          pmu->driver, pmu->max_precise, model}));
    cpus = (struct cpu_list){0};
    return 0;
}

int perk_simulator_add_pmu(struct perk_simulator *simulator, const struct perk_simulated_pmu *pmu)
{
    struct perk_simulated_pmu given;

    TRY(sized_import(&given, pmu));
    return simulator_add_pmu(simulator, &given, NULL);
}

void perk_simulator_set_kernel(struct perk_simulator *simulator, unsigned major, unsigned minor)
{
    SIMULATOR_LOCK(simulator);
    simulator->release = RELEASE(major, minor);
}

void perk_simulator_set_paranoid(struct perk_simulator *simulator, int level)
{
    SIMULATOR_LOCK(simulator);
    simulator->lacks_privilege = true;
    simulator->paranoid = level;
}

int perk_simulator_add_event(struct perk_simulator *simulator,
                             const struct perk_simulated_event *event)
{
    struct perk_simulated_event given;
    TRY(sized_import(&given, event));
    if (!(given.absence >= 0 && given.absence <= 1) || given.open_error < 0)
        return failure(EINVAL, "an event's absence is from 0 to 1, and its error a positive errno");

    SIMULATOR_LOCK(simulator);
    struct perk_simulated_event *known = simulator_event(simulator, given.type, given.config);
    if (!known)
        return vec_push(&simulator->events, given);
    *known = given;
    return 0;
}

void perk_simulator_count(struct perk_simulator *simulator, uint32_t type, uint64_t config,
                          uint64_t count)
{
    SIMULATOR_LOCK(simulator);
    vec_each(item, &simulator->counters) {
        struct simulated_counter *counter = *item;
        if (counter->attr.type == type && counter->attr.config == config &&
            simulated_is_counting(counter))
            counter->value += count;
    }
}

/* The share of the time in which the PMU has room for the counter. */
static double turn_of(const struct perk_simulator *simulator, const struct simulated_pmu *pmu,
                      const struct simulated_counter *counter)
{
    struct counter_demand pinned = {0}, all = {0};

    if (!pmu->counters || counter->leader->attr.pinned)
        return 1;
    vec_each(item, &simulator->counters) {
        const struct simulated_counter *other = *item;
        if (other->pid != counter->pid || other->cpu != counter->cpu ||
            other->pmu_type != pmu->type)
            continue;
        counter_demand_add(&all, other);
        if (other->leader->attr.pinned)
            counter_demand_add(&pinned, other);
    }
    return all.general <= pmu->counters ? 1
                                        : fmax(0, (double)pmu->counters - pinned.general) /
                                              MAX(all.general - pinned.general, 1);
}

/* A model's threads spend as long on each CPU. */
static double share_of(const struct perk_simulator *simulator,
                       const struct simulated_counter *counter)
{
    const struct simulated_pmu *pmu = simulator_pmu(simulator, counter->pmu_type);
    const struct perk_simulated_event *script = simulator_script(simulator, counter);
    double share = script ? 1 - script->absence : 1;

    if (pmu && pmu->model && counter->cpu == -1)
        share *= (double)pmu->cpus.numbers.count / simulator->cpu_count;
    return pmu ? share * turn_of(simulator, pmu, counter) : share;
}

void simulator_advance_group(struct perk_simulator *simulator,
                             const struct simulated_counter *leader, uint64_t nanoseconds)
{
    double share = 1;
    vec_each(member, &simulator->counters) {
        if ((*member)->leader == leader)
            share = fmin(share, share_of(simulator, *member));
    }

    double running = round((double)nanoseconds * share);
    vec_each(item, &simulator->counters) {
        struct simulated_counter *member = *item;
        if (member->leader != leader || !simulated_is_counting(member))
            continue;
        member->time_enabled += nanoseconds;
        member->time_running += (uint64_t)running;
        const struct perk_simulated_event *script = simulator_script(simulator, member);
        if (script)
            member->value +=
                (uint64_t)round(running / (double)NS_PER_SECOND * (double)script->per_second);
    }
}

void perk_simulator_advance(struct perk_simulator *simulator, uint64_t nanoseconds)
{
    SIMULATOR_LOCK(simulator);
    simulator->now += nanoseconds;
    vec_each(counter, &simulator->counters) {
        if ((*counter)->leader == *counter)
            simulator_advance_group(simulator, *counter, nanoseconds);
    }
}

void perk_simulator_set_pace(struct perk_simulator *simulator, uint64_t nanoseconds)
{
    SIMULATOR_LOCK(simulator);
    simulator->pace = nanoseconds;
}

int perk_simulator_find(struct perk_simulator *simulator, uint32_t type, uint64_t config, int cpu)
{
    SIMULATOR_LOCK(simulator);
    vec_each(item, &simulator->counters) {
        const struct simulated_counter *counter = *item;
        if (counter->attr.type == type && counter->attr.config == config &&
            (cpu == -1 || counter->cpu == cpu))
            return counter->fd;
    }
    return failure(ENOENT, "the simulator has no such counter open");
}

void perk_simulator_hang_up(struct perk_simulator *simulator)
{
    SIMULATOR_LOCK(simulator);
    vec_each(counter, &simulator->counters) {
        (*counter)->has_hung_up = true;
        eventfd_write((*counter)->fd, 1);
    }
}
