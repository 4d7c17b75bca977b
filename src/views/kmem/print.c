/* perf's tables and summaries, and the table of who holds memory. */
#include "views/kmem/ledger.h"

#include "base/percent.h"
#include "views/omissions.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    RULE_WIDTH = 105,
    GFP_ROOM = 256,
    OF_SLAB = 1 << KMEM_SLAB,
    OF_PAGES = 1 << KMEM_PAGE,
    OF_HOLDERS = 1 << KMEM_ALLOCATORS,
};

#define ROW(member) offsetof(struct kmem_row, member)

static const struct figure_key sort_keys[] = {
    {"callsite", ROW(callsite)},
    {"bytes", ROW(bytes)},
    {"hit", ROW(hits)},
    {"frag", ROW(waste), .not_in = ~OF_SLAB},
    {"ptr", ROW(address), .not_in = ~OF_SLAB},
    {"pingpong", ROW(pingpongs), .not_in = ~OF_SLAB},
    {"page", ROW(address), .not_in = ~OF_PAGES},
    {"order", ROW(order), .not_in = ~OF_PAGES},
    {"migtype", ROW(migrate_type), .not_in = ~OF_PAGES},
    {"gfp", ROW(gfp_flags), .not_in = ~OF_PAGES},
    {"held", ROW(held), .not_in = ~OF_HOLDERS},
    {"maybe", ROW(maybe_held), .not_in = ~OF_HOLDERS},
    {0},
};

int kmem_add_sort_keys(struct figure_order *keys, enum kmem_allocator allocator,
                       enum kmem_table table, const char *list)
{
    return figure_order_add(keys, sort_keys, table == KMEM_BY_HOLDER ? OF_HOLDERS : 1U << allocator,
                            list);
}

static double fragmentation(uint64_t requested, uint64_t bytes)
{
    return bytes ? 100 - percent_of(requested, bytes) : 0;
}

struct kmem_listing {
    struct ledger *ledger;
    enum kmem_allocator allocator;
    enum kmem_table table;
    struct figure_order keys;
    int gfp_width;
    struct text out;
};

/* The largest first, and ties in perf's order. */
static int compare_rows(const void *left, const void *right, void *context)
{
    const struct kmem_row *a = *(struct kmem_row *const *)left;
    const struct kmem_row *b = *(struct kmem_row *const *)right;
    const struct kmem_listing *listing = context;
    int order = figure_order_compare(&listing->keys, sort_keys, a, b);

    if (!order && listing->table != KMEM_BY_ADDRESS)
        order = COMPARE(a->callsite, b->callsite);
    else if (!order && listing->allocator == KMEM_PAGE &&
             listing->ledger->options->shows_live_pages)
        order = COMPARE(b->address, a->address);
    else if (!order)
        order = COMPARE(a->address, b->address);
    return order ?: COMPARE(a->order, b->order) ?: COMPARE(a->migrate_type, b->migrate_type)
                                                ?: COMPARE(a->gfp_flags, b->gfp_flags);
}

/* Writes perf's letters for each of the flags, and returns their length. */
static int abbreviate_gfp(const char *flags, char letters[static GFP_ROOM])
{
    static const char known[] =
        " GFP_TRANSHUGE=THP GFP_TRANSHUGE_LIGHT=THL GFP_HIGHUSER_MOVABLE=HUM GFP_HIGHUSER=HU"
        " GFP_USER=U GFP_KERNEL_ACCOUNT=KAC GFP_KERNEL=K GFP_NOFS=NF GFP_ATOMIC=A GFP_NOIO=NI"
        " GFP_NOWAIT=NW GFP_DMA=D __GFP_HIGHMEM=HM GFP_DMA32=D32 __GFP_HIGH=H __GFP_IO=I __GFP_FS=F"
        " __GFP_NOWARN=NWR __GFP_RETRY_MAYFAIL=R __GFP_NOFAIL=NF __GFP_NORETRY=NR __GFP_COMP=C"
        " __GFP_ZERO=Z __GFP_NOMEMALLOC=NMA __GFP_MEMALLOC=MA __GFP_HARDWALL=HW __GFP_THISNODE=TN"
        " __GFP_RECLAIMABLE=RC __GFP_MOVABLE=M __GFP_ACCOUNT=AC __GFP_WRITE=WR __GFP_RECLAIM=R"
        " __GFP_DIRECT_RECLAIM=DR __GFP_KSWAPD_RECLAIM=KR";
    int length = 0;
    char name[32];

    for (*letters = '\0'; *flags && length < GFP_ROOM - 5; flags += strspn(flags, "|")) {
        int name_size = snprintf(name, sizeof(name), " %.*s=", (int)strcspn(flags, "|"), flags);
        const char *found = strstr(known, name);

        flags += strcspn(flags, "|");
        if (found)
            length += sprintf(letters + length, "%s%.*s", length ? "|" : "",
                              (int)strcspn(found + name_size, " "), found + name_size);
    }
    return length;
}

static int compare_keys(const void *a, const void *b)
{
    return COMPARE(((const struct map_slot *)a)->key, ((const struct map_slot *)b)->key);
}

static int print_gfp_flags(struct kmem_listing *listing)
{
    AUTO_VEC VEC(struct map_slot) sets = {0};
    char letters[GFP_ROOM];
    int width = 0;

    map_each(slot, &listing->ledger->gfp_names) {
        TRY(vec_push(&sets, *slot));
        int length = abbreviate_gfp((const char *)(uintptr_t)slot->value, letters);
        width = MAX(width, length);
    }
    vec_sort(&sets, compare_keys);
    text_add(&listing->out, "#\n# GFP flags\n# ---------\n");
    vec_each(set, &sets) {
        const char *flags = (const char *)(uintptr_t)set->value;
        abbreviate_gfp(flags, letters);
        text_printf(&listing->out, "# %08" PRIx64 ": %*s: %s\n", set->key, width, letters, flags);
    }
    listing->gfp_width = MAX(width, (int)strlen("GFP flags"));
    return 0;
}

/* FUNCTION+OFFSET, or else the address. perf's tables of pages have no offset. */
static int add_callsite(struct kmem_listing *listing, const struct kmem_row *row, bool is_short)
{
    const struct symbol *symbol = NULL;

    if (is_short || !listing->ledger->options->shows_raw_ips)
        TRY(location_symbol(row->location, &symbol));
    if (!symbol)
        text_printf(&listing->out, is_short ? "%" PRIx64 : "%#" PRIx64, row->callsite);
    else
        text_add_name(&listing->out, symbol->name);
    if (symbol && !is_short)
        text_printf(&listing->out, "+%" PRIx64, row->location->key.offset - symbol->start);
    return 0;
}

/* Each of the next three prints its table's heading if `row` is NULL. */
static int print_slab_row(struct kmem_listing *listing, const struct kmem_row *row)
{
    struct text *out = &listing->out;
    size_t start = out->size;

    text_add_char(out, ' ');
    if (!row) {
        text_printf(out, "%-34s | Total_alloc/Per | Total_req/Per   | Hit      | Ping-pong | Frag",
                    listing->table == KMEM_BY_CALLER ? "Callsite" : "Alloc Ptr");
        return 0;
    }
    if (listing->table == KMEM_BY_CALLER)
        TRY(add_callsite(listing, row, false));
    else
        text_printf(out, "%#" PRIx64, row->address);
    column_pad(out, start, 35);
    text_printf(out,
                " | %9" PRIu64 "/%-5" PRIu64 " | %9" PRIu64 "/%-5" PRIu64 " | %8" PRIu64
                " | %9" PRIu64 " | %6.3f%%",
                row->bytes, row->bytes / row->hits, row->requested, row->requested / row->hits,
                row->hits, row->pingpongs, fragmentation(row->requested, row->bytes));
    return 0;
}

static int print_page_row(struct kmem_listing *listing, const struct kmem_row *row)
{
    static const char *const migrate_types[KMEM_MIGRATE_TYPES] = {
        "UNMOVABL", "RECLAIM", "MOVABLE", "RESERVED", "CMA/ISLT", "UNKNOWN"};
    struct text *out = &listing->out;
    char letters[GFP_ROOM];

    if (!row) {
        text_printf(out, "%s %5s alloc (KB) | Hits      | Order | Mig.type | %-*s | Callsite",
                    listing->table == KMEM_BY_ADDRESS ? " PFN              |" : "",
                    listing->ledger->options->shows_live_pages ? "Live" : "Total",
                    listing->gfp_width, "GFP flags");
        return 0;
    }
    if (listing->table == KMEM_BY_ADDRESS)
        text_printf(out, " %16" PRIu64 " |", row->address);
    abbreviate_gfp(map_get_pointer(&listing->ledger->gfp_names, row->gfp_flags), letters);
    text_printf(out, " %'16" PRIu64 " | %'9" PRIu64 " | %5" PRIu64 " | %8s | %-*s | ",
                row->bytes / 1024, row->hits, row->order,
                migrate_types[MIN(row->migrate_type, KMEM_MIGRATE_TYPES - 1)], listing->gfp_width,
                letters);
    return add_callsite(listing, row, true);
}

static int print_holder_row(struct kmem_listing *listing, const struct kmem_row *row)
{
    struct text *out = &listing->out;
    struct location_frames frames;

    if (!row) {
        text_add(out, "    Held bytes |    Maybe held |    Blocks |     Allocated |      Hits | "
                      "Callsite");
        return 0;
    }
    text_printf(
        out, " %'13" PRIu64 " | %'13" PRIu64 " | %'9" PRIu64 " | %'13" PRIu64 " | %'9" PRIu64 " | ",
        row->held, row->maybe_held, row->held_blocks, row->bytes, row->hits);
    TRY(add_callsite(listing, row, false));
    TRY(location_expand(row->location, FRAMES_INLINED, &frames));

    const struct source_frame *call = &frames.items[frames.count - 1];
    text_add(out, " (");
    text_add_name(out, call->file ? basename(call->file)
                                  : binary_spec(row->location->key.binary)->short_name);
    text_printf(out, call->file ? ":%u)" : ")", call->line);
    return 0;
}

static void add_rule(struct text *out)
{
    text_add_repeated(out, '-', RULE_WIDTH);
    text_add_char(out, '\n');
}

/* Puts "..." under each column of the heading. */
static void add_ellipses(struct text *out, const char *heading, bool is_slab)
{
    for (const char *bar; (bar = strchr(heading, '|')); heading = bar + 1)
        text_printf(out, "%-*s|", (int)(bar - heading), " ...");
    text_add(out, is_slab ? " ...   \n" : " ...\n");
}

static int print_table(struct kmem_listing *listing, enum kmem_table table, const struct sink *sink)
{
    const struct kmem_options *options = listing->ledger->options;
    bool is_slab = listing->allocator == KMEM_SLAB && table != KMEM_BY_HOLDER;
    __auto_type print_row = table == KMEM_BY_HOLDER ? print_holder_row
                            : is_slab               ? print_slab_row
                                                    : print_page_row;
    AUTO_VEC VEC(struct kmem_row *) rows = {0};
    struct text *out = &listing->out;

    listing->table = table;
    listing->keys = options->sort_keys[listing->allocator][table];
    if (!listing->keys.count)
        TRY(kmem_add_sort_keys(&listing->keys, listing->allocator, table,
                               table == KMEM_BY_HOLDER ? "held,maybe,bytes"
                               : is_slab               ? "frag,hit,bytes"
                                                       : "bytes,hit"));
    map_each(slot, &listing->ledger->accounts[listing->allocator].tables[table]) {
        struct kmem_row *row = (struct kmem_row *)(uintptr_t)slot->value;
        double waste = MAX(fragmentation(row->requested, row->bytes), 0);

        memcpy(&row->waste, &waste, sizeof(waste)); /* such doubles sort as their bits do */
        if (row->hits)
            TRY(vec_push(&rows, row));
    }
    if (rows.count)
        qsort_r(rows.items, rows.count, sizeof(*rows.items), compare_rows, listing);

    text_add(out, is_slab ? "" : "\n");
    add_rule(out);
    size_t start = out->size;
    TRY(print_row(listing, NULL));
    TRY(text_status(out));
    AUTO_FREE char *heading = TRY_MEMORY(mem_strdup(text_string(out) + start));
    text_add_char(out, '\n');
    add_rule(out);
    for (size_t i = 0; i < MIN(rows.count, options->lines[table]); i++) {
        TRY(print_row(listing, rows.items[i]));
        text_add_char(out, '\n');
        TRY(sink_flush_if_large(sink, out));
    }
    /* perf also marks an empty table, unless it was given a limit. */
    if (rows.count > options->lines[table] ||
        (!rows.count && options->lines[table] == UINT64_MAX && table != KMEM_BY_HOLDER))
        add_ellipses(out, heading, is_slab);
    add_rule(out);
    return 0;
}

static void print_slab_summary(const struct kmem_account *slab, struct text *out)
{
    uint64_t bytes = slab->allocated.bytes;

    text_printf(out, "Total bytes requested: %'" PRIu64 "\n", slab->requested);
    text_printf(out, "Total bytes allocated: %'" PRIu64 "\n", bytes);
    text_printf(out, "Total bytes freed:     %'" PRIu64 "\n", slab->freed.bytes);
    if (bytes > slab->freed.bytes)
        text_printf(out, "Net total bytes allocated: %'" PRIu64 "\n", bytes - slab->freed.bytes);
    text_printf(out, "Total bytes wasted on internal fragmentation: %'" PRIu64 "\n",
                bytes - slab->requested);
    text_printf(out, "Internal fragmentation: %f%%\n", fragmentation(slab->requested, bytes));
    text_printf(out, "Cross CPU allocations: %'" PRIu64 "/%'" PRIu64 "\n", slab->cross_node_count,
                slab->allocated.count);
}

static void print_total(struct text *out, const char *label, uint64_t count, uint64_t bytes)
{
    text_printf(out, "%-30s: %'16" PRIu64 "   [ %'16" PRIu64 " KB ]\n", label, count, bytes / 1024);
}

static void print_page_summary(const struct ledger *ledger, struct text *out)
{
    const struct kmem_account *pages = &ledger->accounts[KMEM_PAGE];
    struct kmem_total all = pages->allocated, freed = pages->freed, unmatched = pages->unmatched;

    print_total(out, "Total allocation requests", all.count, all.bytes);
    print_total(out, "Total free requests", freed.count + unmatched.count,
                freed.bytes + unmatched.bytes);
    text_add_char(out, '\n');
    print_total(out, "Total alloc+freed requests", freed.count, freed.bytes);
    print_total(out, "Total alloc-only requests", all.count - freed.count, all.bytes - freed.bytes);
    print_total(out, "Total free-only requests", unmatched.count, unmatched.bytes);
    text_add_char(out, '\n');
    print_total(out, "Total allocation failures", pages->failed.count, pages->failed.bytes);
    text_add(out, "\nOrder     Unmovable   Reclaimable       Movable      Reserved  CMA/Isolated\n"
                  "-----  ------------  ------------  ------------  ------------  ------------\n");
    for (unsigned order = 0; order < KMEM_PAGE_ORDERS; order++) {
        text_add_unsigned(out, order, 5);
        for (size_t type = 0; type < KMEM_MIGRATE_TYPES - 1; type++) {
            int64_t count = ledger->page_counts[order][type];
            text_printf(out, count ? "  %'12" PRId64 : "             .", count);
        }
        text_add_char(out, '\n');
    }
}

static void print_malloc_summary(const struct kmem_account *heap, struct text *out)
{
    text_printf(out, "Total bytes allocated:  %'" PRIu64 " in %'" PRIu64 " blocks\n",
                heap->allocated.bytes, heap->allocated.count);
    text_printf(out, "Total bytes held:       %'" PRIu64 "\n", heap->held_bytes);
    text_printf(out, "Total bytes maybe held: %'" PRIu64 "\n", heap->maybe_held_bytes);
}

static void note_doubts(const struct ledger *ledger, enum kmem_allocator allocator)
{
    const struct notifier *notifier = session_options(ledger->session)->notifier;
    const struct kmem_account *account = &ledger->accounts[allocator];

    if (allocator == KMEM_MALLOC && !account->allocated.count)
        notify(notifier, "no allocation was seen; if the program has an allocator other than the C "
                         "library's, name its file with --malloc=FILE");
    else if (!account->sees_frees)
        notify(notifier, "%s memory that was not seen to be freed may not be held: %s",
               kmem_allocator_names[allocator],
               allocator == KMEM_MALLOC ? "the recording lacks calls of free"
                                        : "other tasks can free it, and only -a records those");
    else if (account->maybe_held_bytes && !ledger->first_certain)
        notify(notifier, "some blocks of a call site could not be followed to their frees, so its "
                         "others may not be held");
}

static void listing_release(struct kmem_listing *listing)
{
    text_release(&listing->out);
}

static int print_account(struct ledger *ledger, enum kmem_allocator allocator,
                         const struct sink *sink)
{
    CLEANUP(listing_release) struct kmem_listing listing = {ledger, allocator};
    const bool *tables = ledger->options->tables;

    if (allocator == KMEM_PAGE && (tables[KMEM_BY_CALLER] || tables[KMEM_BY_ADDRESS]))
        TRY(print_gfp_flags(&listing));
    for (enum kmem_table table = 0; table < KMEM_TABLES; table++)
        if (allocator == KMEM_MALLOC ? table == KMEM_BY_HOLDER : tables[table])
            TRY(print_table(&listing, table, sink));
    text_printf(&listing.out, "\nSUMMARY (%s allocator)\n========================\n",
                allocator == KMEM_SLAB ? "SLAB" : kmem_allocator_names[allocator]);
    if (allocator == KMEM_SLAB)
        print_slab_summary(&ledger->accounts[allocator], &listing.out);
    else if (allocator == KMEM_PAGE)
        print_page_summary(ledger, &listing.out);
    else
        print_malloc_summary(&ledger->accounts[allocator], &listing.out);
    TRY(sink_flush(sink, &listing.out));
    note_doubts(ledger, allocator);
    return 0;
}

int ledger_print(struct ledger *ledger, const struct sink *sink)
{
    const struct notifier *notifier = session_options(ledger->session)->notifier;

    for (enum kmem_allocator allocator = 0; allocator < KMEM_ALLOCATORS; allocator++)
        if (ledger->options->allocators[allocator])
            TRY(print_account(ledger, allocator, sink));
    uint64_t lost = omissions_count_lost(ledger->session);
    if (lost)
        notify(notifier, "%" PRIu64 " events were lost; record with a larger -m", lost);
    if (ledger->first_certain)
        notify(notifier,
               "events are missing, so what was allocated before the gap may have been freed");
    return 0;
}
