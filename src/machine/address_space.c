#include "machine/address_space.h"

#include "base/hash.h"

/* A treap: a search tree by address and a heap by the hash of it, which keeps it shallow. */
struct mapping_node {
    struct mapping mapping;
    struct mapping_node *child[2]; /* below and above */
    uint32_t priority;
    unsigned holders;
};

static struct mapping_node *hold(struct mapping_node *node)
{
    if (node)
        node->holders++;
    return node;
}

static void drop(struct mapping_node *node)
{
    while (node && --node->holders == 0) {
        struct mapping_node *above = node->child[1];
        drop(node->child[0]);
        free(node);
        node = above;
    }
}

/* Makes the node at `link` safe to change, by copying it if another tree holds it too. */
static int unshare(struct mapping_node **link)
{
    struct mapping_node *shared = *link;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): erase() seeks only nodes that exist. */
    if (shared->holders == 1)
        return 0;

    struct mapping_node *copy = TRY_MEMORY(mem_copy(shared, sizeof(*shared)));
    copy->holders = 1;
    hold(copy->child[0]);
    hold(copy->child[1]);
    shared->holders--;
    *link = copy;
    return 0;
}

/* Lifts a child above its parent. Neither is shared. */
static void rotate(struct mapping_node **link, bool side)
{
    struct mapping_node *parent = *link;
    struct mapping_node *child = parent->child[side];

    parent->child[side] = child->child[!side];
    child->child[!side] = parent;
    *link = child;
}

static int insert(struct mapping_node **link, const struct mapping *mapping)
{
    if (!*link) {
        const struct mapping_node leaf = {
            *mapping, .priority = (uint32_t)hash_u64(hash_u64(mapping->start)), .holders = 1};
        return (*link = mem_copy(&leaf, sizeof(leaf))) ? 0 : -ENOMEM;
    }
    TRY(unshare(link));

    bool side = mapping->start > (*link)->mapping.start;
    TRY(insert(&(*link)->child[side], mapping));
    if ((*link)->child[side]->priority > (*link)->priority)
        rotate(link, side);
    return 0;
}

/* The tree has a mapping that starts at `start`. */
static int erase(struct mapping_node **link, uint64_t start)
{
    TRY(unshare(link));
    while ((*link)->mapping.start != start) {
        link = &(*link)->child[start > (*link)->mapping.start];
        TRY(unshare(link));
    }
    struct mapping_node *node = *link;
    while (node->child[0] && node->child[1]) {
        bool side = node->child[1]->priority > node->child[0]->priority;
        TRY(unshare(&node->child[side]));
        rotate(link, side);
        link = &(*link)->child[!side];
    }
    *link = node->child[0] ?: node->child[1];
    free(node);
    return 0;
}

/* Any one mapping that holds an address from `first` to `last`. */
static const struct mapping *find_overlap(const struct mapping_node *node, uint64_t first,
                                          uint64_t last)
{
    while (node && (last < node->mapping.start || first >= node->mapping.end))
        node = node->child[last >= node->mapping.start];
    return node ? &node->mapping : NULL;
}

const struct mapping *address_space_find(const struct address_space *space, uint64_t address)
{
    return find_overlap(space->root, address, address);
}

const struct mapping *address_space_find_above(const struct address_space *space, uint64_t address)
{
    const struct mapping *found = NULL;

    for (const struct mapping_node *node = space->root; node;
         node = node->child[node->mapping.end <= address])
        found = node->mapping.end > address ? &node->mapping : found;
    return found;
}

const struct mapping *address_space_find_below(const struct address_space *space, uint64_t address)
{
    const struct mapping *found = NULL;

    for (const struct mapping_node *node = space->root; node;
         node = node->child[node->mapping.start <= address])
        found = node->mapping.start <= address ? &node->mapping : found;
    return found;
}

static int list_binaries(const struct mapping_node *node, struct map *binaries, uint64_t value)
{
    for (; node; node = node->child[1]) {
        TRY(map_put(binaries, (uintptr_t)node->mapping.binary, value));
        TRY(list_binaries(node->child[0], binaries, value));
    }
    return 0;
}

int address_space_list_binaries(const struct address_space *space, struct map *binaries,
                                uint64_t value)
{
    for (size_t i = 0; i < JIT_LAYERS && space->jit[i].dump; i++)
        TRY(map_put(binaries, (uintptr_t)space->jit[i].dump, value));
    return list_binaries(space->root, binaries, value);
}

int address_space_read(const struct address_space *space, uint64_t address, uint8_t *bytes,
                       size_t size)
{
    size_t done = 0;

    /* An instruction can cross from one mapping into the next. */
    for (const struct mapping *mapping;
         done < size && (mapping = address_space_find(space, address));) {
        size_t wanted = MIN(size - done, mapping->end - address);
        int copied = binary_read_code(mapping->binary, address - mapping->start + mapping->offset,
                                      bytes + done, wanted);
        TRY(copied);
        done += (size_t)copied;
        address += (size_t)copied;
        if ((size_t)copied < wanted)
            break;
    }
    return (int)code_patches_apply(space->patches, space->patch_count, address - done, bytes, done,
                                   size);
}

int address_space_new(const struct address_space *parent, uint64_t *tags,
                      struct address_space **space)
{
    *space = TRY_MEMORY(mem_new(struct address_space));
    (*space)->root = parent ? hold(parent->root) : NULL;
    (*space)->holders = 1;
    (*space)->lineage = ++*tags;
    (*space)->version = ++*tags;
    return 0;
}

void address_space_drop(struct address_space *space)
{
    if (space && --space->holders == 0) {
        drop(space->root);
        free(space);
    }
}

/* Takes [start, end) out of `old`, and keeps what lies on either side. */
static int cut_out(struct address_space *space, struct mapping old, uint64_t start, uint64_t end)
{
    struct mapping below = old;
    struct mapping above = old;

    below.end = start;
    above.start = end;
    above.offset += end - old.start;
    TRY(erase(&space->root, old.start));
    if (old.start < start)
        TRY(insert(&space->root, &below));
    return old.end > end ? insert(&space->root, &above) : 0;
}

static bool agrees_with(const struct mapping *a, const struct mapping *b)
{
    return a->binary == b->binary && a->offset - a->start == b->offset - b->start;
}

static int make_new_version(struct address_space **space, uint64_t *tags)
{
    if ((*space)->holders > 1) {
        struct address_space *copy;
        TRY(address_space_new(*space, tags, &copy));
        copy->lineage = (*space)->lineage;
        copy->patches = (*space)->patches;
        copy->patch_count = (*space)->patch_count;
        memcpy(copy->jit, (*space)->jit, sizeof(copy->jit));
        address_space_drop(*space);
        *space = copy;
    }
    (*space)->version = ++*tags;
    return 0;
}

int address_space_set_jit_dump(struct address_space **space, uint64_t *tags, struct binary *dump)
{
    TRY(make_new_version(space, tags));
    (*space)->jit[0].dump = dump;
    (*space)->lineage = ++*tags;
    return 0;
}

int address_space_patch(struct address_space **space, uint64_t *tags,
                        const struct code_patches *patches)
{
    TRY(make_new_version(space, tags));
    (*space)->patches = patches;
    (*space)->patch_count = patches->list.count;
    return 0;
}

int address_space_map(struct address_space **space, uint64_t *tags, const struct mapping *mapping)
{
    if (mapping->start >= mapping->end)
        return 0;
    TRY(make_new_version(space, tags));

    const struct mapping *old;
    while ((old = find_overlap((*space)->root, mapping->start, mapping->end - 1))) {
        if (!agrees_with(old, mapping))
            (*space)->lineage = ++*tags;
        TRY(cut_out(*space, *old, mapping->start, mapping->end));
    }
    return mapping->binary ? insert(&(*space)->root, mapping) : 0;
}
