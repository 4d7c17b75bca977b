/* The flame graph, with its root at the top. Only frames of a column or more are ever made. */
#include "base/percent.h"
#include "cli/browser/page.h"
#include "views/browse/outline.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    DETAIL_LINES = 2,
    CALLERS_IN_VIEW = 3, /* of a frame that is zoomed into */
};

/* The way from the root to a frame, by name. */
typedef VEC(uint64_t) frame_path;

struct placed_frame {
    struct call_frame *frame;
    double left; /* in columns, before rounding */
    int start;
    int end;
};

struct flame_page {
    struct page page;
    frame_path zoom_path;
    frame_path selected_path;
    struct call_frame *zoom;
    struct call_frame *selected;
    VEC(struct placed_frame) placed; /* row by row, from left to right */
    uint32_t first_depth;
    char search[SEARCH_SIZE];
    uint64_t found_period;
};

static uint64_t frame_id(const struct call_frame *frame)
{
    const char *binary = frame->function ? frame->function->binary : "";

    return hash_bytes(frame->name, strlen(frame->name)) + 3 * hash_bytes(binary, strlen(binary)) +
           (frame->function && frame->function->is_inlined);
}

static int remember(frame_path *path, const struct call_frame *frame)
{
    path->count = 0;
    TRY(vec_reserve(path, frame->depth));
    for (path->count = frame->depth; frame->parent; frame = frame->parent)
        path->items[frame->depth - 1] = frame_id(frame);
    return 0;
}

/* Goes as far as the path still exists. */
static int follow(struct call_stacks *stacks, const frame_path *path, struct call_frame **frame)
{
    *frame = &stacks->root;
    vec_each(id, path) {
        uint32_t i = 0;
        TRY(call_frame_expand(stacks, *frame));
        while (i < (*frame)->child_count && frame_id(&(*frame)->children[i]) != *id)
            i++;
        if (i == (*frame)->child_count)
            break;
        *frame = &(*frame)->children[i];
    }
    return 0;
}

static int update(struct browser *browser, struct page *page)
{
    struct flame_page *flame = (struct flame_page *)page;

    TRY(browser_need_stacks(browser));
    TRY(follow(browser->stacks, &flame->zoom_path, &flame->zoom));
    TRY(follow(browser->stacks, &flame->selected_path, &flame->selected));
    return *flame->search ? call_stacks_search(browser->stacks, flame->search, &flame->found_period)
                          : 0;
}

static int place_children(struct browser *browser, struct flame_page *flame,
                          struct placed_frame parent)
{
    double scale = browser->display.columns / (double)MAX(flame->zoom->total.period, 1);
    double left = parent.left;

    TRY(call_frame_expand(browser->stacks, parent.frame));
    for (uint32_t i = 0; i < parent.frame->child_count; i++) {
        struct call_frame *child = &parent.frame->children[i];
        double width = (double)child->total.period * scale;
        int start = (int)(left + 0.5);
        int end = MIN((int)(left + width + 0.5), parent.end);

        if (width < 0.5)
            break;
        if (end > start)
            TRY(vec_push(&flame->placed, (struct placed_frame){child, left, start, end}));
        left += width;
    }
    return 0;
}

/* The zoomed frame and its callers are as wide as the screen. */
static int place_frames(struct browser *browser, struct flame_page *flame, uint32_t last_depth)
{
    uint32_t zoom_depth = flame->zoom->depth;

    flame->placed.count = 0;
    TRY(vec_reserve(&flame->placed, zoom_depth + 1));
    struct call_frame *frame = flame->zoom;
    for (uint32_t depth = zoom_depth + 1; depth--; frame = frame->parent)
        flame->placed.items[depth] = (struct placed_frame){frame, .end = browser->display.columns};
    flame->placed.count = zoom_depth + 1;
    for (size_t i = zoom_depth; i < flame->placed.count; i++)
        if (flame->placed.items[i].frame->depth < last_depth)
            TRY(place_children(browser, flame, flame->placed.items[i]));
    return 0;
}

static const struct placed_frame *find_placed(const struct flame_page *flame,
                                              const struct call_frame *frame)
{
    vec_each(placed, &flame->placed)
        if (placed->frame == frame)
            return placed;
    return NULL;
}

static bool is_found(const struct flame_page *flame, const struct call_frame *frame)
{
    return *flame->search && frame->function && search_matches(flame->search, frame->name);
}

static enum style style_of(const struct browser *browser, const struct flame_page *flame,
                           const struct call_frame *frame)
{
    const struct function *function = frame->function;

    if (frame == flame->selected)
        return STYLE_PICKED;
    if (is_found(flame, frame))
        return STYLE_FOUND;
    if (!function || frame->depth < flame->zoom->depth ||
        (browser->focus.binary && strcmp(function->binary, browser->focus.binary) != 0))
        return STYLE_THREAD;
    if (function->is_unnamed)
        return STYLE_UNNAMED;

    enum style first = function->is_kernel    ? STYLE_KERNEL
                       : function->is_inlined ? STYLE_INLINED
                                              : STYLE_FUNCTION;
    return first + frame_id(frame) % SHADE_COUNT;
}

static void draw_frame(const struct browser *browser, const struct flame_page *flame,
                       const struct placed_frame *placed)
{
    struct pen pen =
        browser_pen(browser, 1 + (int)(placed->frame->depth - flame->first_depth), false);
    enum style style = style_of(browser, flame, placed->frame);
    bool has_colour = browser->display.has_colour && !browser->is_covered;

    pen.column = placed->start;
    pen.end = placed->end;
    pen_write(&pen, style, has_colour ? pen_sign(&pen, "▏", "|") : "[");
    pen.end -= !has_colour && pen_room(&pen);
    pen_write_name(&pen, style,
                   pen_room(&pen) > 2 || string_width(placed->frame->name) <= pen_room(&pen)
                       ? placed->frame->name
                       : "",
                   pen_room(&pen));
    pen.end = placed->end;
    pen_write(&pen, style, "]");
}

static void draw_detail(const struct browser *browser, const struct flame_page *flame)
{
    const struct call_frame *frame = flame->selected;
    uint64_t whole = browser_event(browser)->total.period;
    struct pen pen = browser_pen(browser, browser_bottom(browser) - DETAIL_LINES, false);

    pen.column = 1;
    pen_write_name(&pen, STYLE_STRONG, frame->name, pen_room(&pen));
    pen = browser_pen(browser, browser_bottom(browser) - 1, false);
    pen_printf(&pen, STYLE_PLAIN, " %.2f%%, self %.2f%%, %" PRIu64 " sample%s",
               percent_of(frame->total.period, whole), percent_of(frame->self, whole),
               frame->total.samples, frame->total.samples == 1 ? "" : "s");
    if (frame->function)
        pen_printf(&pen, STYLE_FAINT, "  %s%s", frame->function->is_inlined ? "inlined in " : "",
                   frame->function->binary);
    pen.column += 2;
    if (*flame->search)
        pen_printf(&pen, STYLE_FOUND, " %.2f%% match '%s' ", percent_of(flame->found_period, whole),
                   flame->search);
}

static int draw(struct browser *browser, struct page *page)
{
    struct flame_page *flame = (struct flame_page *)page;
    uint32_t height = (uint32_t)MAX(browser_bottom(browser) - 1 - DETAIL_LINES, 1);
    uint32_t depth = flame->selected->depth;

    /* Some of what the selected frame calls stays in view. */
    flame->first_depth = MIN(flame->first_depth, depth);
    if (depth - flame->first_depth > height * 2 / 3)
        flame->first_depth = depth - height * 2 / 3;
    TRY(place_frames(browser, flame, flame->first_depth + height));
    while (!find_placed(flame, flame->selected))
        flame->selected = flame->selected->parent;

    vec_each(placed, &flame->placed)
        if (placed->frame->depth - flame->first_depth < height)
            draw_frame(browser, flame, placed);
    if (browser_bottom(browser) > 1 + DETAIL_LINES)
        draw_detail(browser, flame);
    return 0;
}

static struct line_subject subject_of(struct browser *browser, struct page *page)
{
    const struct call_frame *frame = ((struct flame_page *)page)->selected;
    struct line_subject subject = {0};

    (void)browser;
    if (frame->function)
        subject = function_subject(frame->function);
    while (frame->depth > 1)
        frame = frame->parent;
    if (frame->depth)
        subject.thread = (struct thread_choice){BY_NAME, -1, frame->name};
    return subject;
}

static int select_frame(struct flame_page *flame, struct call_frame *frame)
{
    flame->selected = frame;
    return remember(&flame->selected_path, frame);
}

static int zoom_to(struct flame_page *flame, struct call_frame *frame)
{
    flame->zoom = frame;
    flame->first_depth = frame->depth - MIN(frame->depth, CALLERS_IN_VIEW);
    return remember(&flame->zoom_path, frame);
}

static int move_sideways(struct flame_page *flame, bool leftwards)
{
    size_t at = (size_t)(find_placed(flame, flame->selected) - flame->placed.items);

    at = leftwards ? at - 1 : at + 1;
    if (at >= flame->placed.count || flame->placed.items[at].frame->depth != flame->selected->depth)
        return 0;
    return select_frame(flame, flame->placed.items[at].frame);
}

static int move_down(struct flame_page *flame, int rows)
{
    vec_each(placed, &flame->placed)
        if (placed->frame->parent == flame->selected && rows-- > 0)
            TRY(select_frame(flame, placed->frame));
    return 0;
}

static int move_up(struct flame_page *flame, int rows)
{
    while (flame->selected->parent && rows-- > 0)
        flame->selected = flame->selected->parent;
    return select_frame(flame, flame->selected);
}

/* Looks at every depth, and not only at the rows in view. */
static int select_next_found(struct browser *browser, struct flame_page *flame)
{
    TRY(place_frames(browser, flame, UINT32_MAX));

    size_t count = flame->placed.count;
    size_t at = (size_t)(find_placed(flame, flame->selected) - flame->placed.items);
    for (size_t i = 1; i <= count; i++)
        if (is_found(flame, flame->placed.items[(at + i) % count].frame))
            return select_frame(flame, flame->placed.items[(at + i) % count].frame);
    return failure(ENOENT, "no frame that is wide enough to show matches; / searches");
}

static int accept_search(struct browser *browser, struct page *page, const char *answer)
{
    (void)browser;
    snprintf(((struct flame_page *)page)->search, SEARCH_SIZE, "%s", answer);
    page->edition = 0;
    return 0;
}

static int press(struct browser *browser, struct page *page, int key)
{
    struct flame_page *flame = (struct flame_page *)page;

    switch (key) {
    case PRESS_UP:
    case PRESS_PAGE_UP:
        return move_up(flame, key == PRESS_UP ? 1 : browser->display.lines / 2);
    case PRESS_DOWN:
    case PRESS_PAGE_DOWN:
    case ' ':
        return move_down(flame, key == PRESS_DOWN ? 1 : browser->display.lines / 2);
    case PRESS_HOME:
        return move_up(flame, INT32_MAX);
    case PRESS_END:
        TRY(place_frames(browser, flame, UINT32_MAX));
        return move_down(flame, INT32_MAX);
    case PRESS_LEFT:
    case PRESS_RIGHT:
        return move_sideways(flame, key == PRESS_LEFT);
    case PRESS_ENTER:
        return zoom_to(flame, flame->selected);
    case '/':
        return prompt_open(browser, "Search: ", flame->search, accept_search);
    case 'n':
        return select_next_found(browser, flame);
    case 'g':
        browser_pop(browser);
        return 0;
    case PRESS_ESCAPE:
        if (flame->zoom->parent)
            return zoom_to(flame, &browser->stacks->root);
        return *flame->search ? accept_search(browser, page, "") : KEY_UNUSED;
    default:
        return KEY_UNUSED;
    }
}

static void release(struct page *page)
{
    struct flame_page *flame = (struct flame_page *)page;

    vec_release(&flame->zoom_path);
    vec_release(&flame->selected_path);
    vec_release(&flame->placed);
}

/* The widest frame of the function that the user came from. */
static int select_subject(struct browser *browser, struct flame_page *flame,
                          const struct line_subject *subject)
{
    struct call_frame *widest = NULL;

    TRY(place_frames(browser, flame, UINT32_MAX));
    vec_each(placed, &flame->placed) {
        struct call_frame *frame = placed->frame;
        if (frame->function && strcmp(frame->name, subject->function) == 0 &&
            (!widest || frame->total.period > widest->total.period))
            widest = frame;
    }
    return widest ? select_frame(flame, widest) : 0;
}

int flame_page_open(struct browser *browser, const struct line_subject *subject)
{
    static const struct key_help keys[] = {
        {"Arrows", "move between frames; Home and End go to the ends", "move"},
        {"Enter", "widen the frame to the whole screen; Esc undoes it", "zoom"},
        {"/", "mark the functions that match", "search"},
        {"n", "go to the next marked frame"},
        {0},
    };
    static const struct page_kind kind = {
        .name = "Keys for the flame graph",
        .keys = keys,
        .size = sizeof(struct flame_page),
        .update = update,
        .draw = draw,
        .press = press,
        .subject = subject_of,
        .release = release,
    };

    if (browser->top->kind == &kind)
        return 0;
    struct flame_page *flame = TRY_MEMORY(browser_push(browser, &kind));
    TRY(update(browser, &flame->page));
    return subject->function ? select_subject(browser, flame, subject) : 0;
}
