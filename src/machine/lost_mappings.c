#include "machine/lost_mappings.h"

#include "symbols/linkage.h"

enum {
    IS_IN_DOUBT = 1,
    STAYS,
};

void lost_mappings_release(struct lost_mappings *lost)
{
    map_release(&lost->linkages);
    arena_release(&lost->arena);
}

static int find_linkage(struct lost_mappings *lost, struct binary *binary, struct linkage **linkage)
{
    if ((*linkage = map_get_pointer(&lost->linkages, (uintptr_t)binary)))
        return 0;
    TRY(linkage_read(binary, &lost->arena, linkage));
    return map_put_pointer(&lost->linkages, (uintptr_t)binary, *linkage);
}

/* Gives STAYS to those that cannot be unloaded. Returns 1 if one of them unloads others. */
static int mark_lasting(struct lost_mappings *lost, const struct binary *program,
                        struct map *binaries)
{
    CLEANUP(map_release) struct map needed = {0};
    bool unloads = false;

    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        map_each(slot, binaries) {
            struct binary *binary = (struct binary *)(uintptr_t)slot->key;
            struct linkage *linkage;

            if (slot->value == STAYS || binary_spec(binary)->kind != BINARY_FILE)
                continue;
            TRY(find_linkage(lost, binary, &linkage));
            if (binary != program && !linkage->stays_loaded && !map_get(&needed, linkage->own_name))
                continue;
            slot->value = STAYS;
            has_grown = true;
            unloads |= linkage->calls_dlclose;
            for (size_t i = 0; i < linkage->needed_count; i++)
                TRY(map_put(&needed, linkage->needed[i], true));
        }
    }
    return unloads;
}

static int drop_in_process(struct lost_mappings *lost, struct machine *machine,
                           struct task *process)
{
    CLEANUP(map_release) struct map binaries = {0};

    TRY(address_space_list_binaries(process_space(process), &binaries, IS_IN_DOUBT));
    int unloads = mark_lasting(lost, process->program.binary, &binaries);
    if (unloads <= 0)
        return unloads;

    struct mapping gone = {0};
    for (const struct mapping *next;
         (next = address_space_find_above(process_space(process), gone.end));) {
        gone = (struct mapping){next->start, next->end};
        if (binary_spec(next->binary)->kind != BINARY_FILE ||
            map_get(&binaries, (uintptr_t)next->binary) == STAYS)
            continue;
        if (!lost->was_noted)
            notify(machine->catalog.options->notifier,
                   "after lost records, a library that may have been unloaded meanwhile has no "
                   "names; record with a larger -m, or with perk");
        lost->was_noted = true;
        TRY(machine_map(machine, process, &gone));
    }
    return 0;
}

int lost_mappings_drop(struct lost_mappings *lost, struct machine *machine)
{
    if (lost->checked_version == machine->space_tags)
        return 0;
    map_each(slot, &machine->processes) {
        struct task *process = (struct task *)(uintptr_t)slot->value;
        const struct task *leader = map_get_pointer(&machine->threads, (uint32_t)process->id);
        bool has_ended = process->threads == 1 && leader &&
                         history_latest(&leader->history)->flags & THREAD_HAS_EXITED;

        if (process->threads && process_space(process)->version > lost->checked_version &&
            !has_ended)
            TRY(drop_in_process(lost, machine, process));
    }
    lost->checked_version = machine->space_tags;
    return 0;
}
