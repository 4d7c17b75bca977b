/* The small pages that lie over another: text to read, a menu, and a question. */
#include "cli/browser/page.h"

#include <limits.h>

enum {
    BORDER_WIDTH = 2,
    KEYS_WIDTH = 16,
};

/* The inside of a box. */
struct box {
    int line;
    int column;
    int width;
    int height;
};

static int widest_inside(const struct browser *browser)
{
    return MAX(browser->display.columns - 2 * BORDER_WIDTH, 1);
}

static void draw_rule(struct pen *pen, const char *left, const char *label, const char *right)
{
    pen_write(pen, STYLE_ACCENT, left);
    pen->end--;
    if (*label) {
        pen_write(pen, STYLE_PLAIN, " ");
        pen_write_name(pen, STYLE_STRONG, label, MIN(string_width(label), pen_room(pen) - 1));
        pen_write(pen, STYLE_PLAIN, " ");
    }
    while (pen_room(pen))
        pen_write(pen, STYLE_ACCENT, pen_sign(pen, "─", "-"));
    pen->end++;
    pen_write(pen, STYLE_ACCENT, right);
}

static struct box draw_box(const struct browser *browser, const char *title, int width,
                           size_t line_count)
{
    struct box box = {
        .width = MIN(MAX(width, MIN(string_width(title), 60) + 2), widest_inside(browser)),
        .height = (int)MIN(line_count, (size_t)MAX(browser->display.lines - 4, 1)),
    };
    box.line = MAX((browser->display.lines - box.height) / 2, 1);
    box.column = MAX((browser->display.columns - box.width) / 2, BORDER_WIDTH);

    for (int line = box.line - 1; line <= box.line + box.height; line++) {
        struct pen pen = {&browser->display, line, box.column - BORDER_WIDTH,
                          MIN(box.column + box.width + BORDER_WIDTH, browser->display.columns)};
        if (line < box.line) {
            draw_rule(&pen, pen_sign(&pen, "┌", "+"), title, pen_sign(&pen, "┐", "+"));
        } else if (line == box.line + box.height) {
            draw_rule(&pen, pen_sign(&pen, "└", "+"),
                      line_count > (size_t)box.height ? "Up and Down scroll" : "",
                      pen_sign(&pen, "┘", "+"));
        } else {
            pen_write(&pen, STYLE_ACCENT, pen_sign(&pen, "│", "|"));
            pen_skip_to(&pen, STYLE_PLAIN, pen.end - 1);
            pen_write(&pen, STYLE_ACCENT, pen_sign(&pen, "│", "|"));
        }
    }
    return box;
}

static struct pen box_pen(const struct browser *browser, const struct box *box, int row)
{
    return (struct pen){&browser->display, box->line + row, box->column,
                        MIN(box->column + box->width, browser->display.columns)};
}

/* A piece of a line that fits in the box. */
struct text_row {
    const char *key; /* or NULL */
    const char *text;
    int indent;
    int width;
};

struct text_popup {
    struct page page;
    const char *title;
    struct text lines; /* each as a key and a text, with a NUL after both */
    struct scroll scroll;
};

static int draw_text(struct browser *browser, struct page *page)
{
    struct text_popup *popup = (struct text_popup *)page;
    AUTO_VEC VEC(struct text_row) rows = {0};
    int width = 0;

    for (const char *key = popup->lines.bytes; key < popup->lines.bytes + popup->lines.size;) {
        const char *text = key + strlen(key) + 1;
        int indent = *key ? MIN(KEYS_WIDTH, widest_inside(browser) / 2) : 0;
        int room = widest_inside(browser) - indent;

        do {
            size_t size = string_fitting(text, room);
            int used = text[size] ? room : string_width(text);
            TRY(vec_push(&rows, (struct text_row){TAKE(key), text, indent, used}));
            width = MAX(width, indent + used);
            text += size ?: *text != '\0';
        } while (*text);
        key = text + 1;
    }

    struct box box = draw_box(browser, popup->title, width, rows.count);
    /* What moves is the first row. */
    scroll_fit(&popup->scroll, rows.count - (size_t)box.height + 1, box.height);
    for (int i = 0; i < box.height && popup->scroll.selected + (size_t)i < rows.count; i++) {
        const struct text_row *row = &rows.items[popup->scroll.selected + (size_t)i];
        struct pen pen = box_pen(browser, &box, i);
        pen_write_cell(&pen, STYLE_ACCENT, row->key ?: "", row->indent);
        pen_write(&pen, STYLE_PLAIN, row->text);
    }
    return 0;
}

static int press_in_text(struct browser *browser, struct page *page, int key)
{
    if (!scroll_press(&((struct text_popup *)page)->scroll, key))
        browser_pop(browser);
    return 0;
}

static void release_text(struct page *page)
{
    text_release(&((struct text_popup *)page)->lines);
}

int text_popup_open(struct browser *browser, const char *title, const char *text)
{
    static const struct key_help keys[] = {{"Esc", "", "close"}, {0}};
    static const struct page_kind kind = {
        .keys = keys,
        .size = sizeof(struct text_popup),
        .is_popup = true,
        .draw = draw_text,
        .press = press_in_text,
        .release = release_text,
    };

    struct text_popup *popup = TRY_MEMORY(browser_push(browser, &kind));
    popup->title = title;
    do {
        size_t length = strcspn(text, "\n");
        const char *tab = memchr(text, '\t', length);
        const char *rest = tab && tab - text < KEYS_WIDTH ? tab + 1 : text;

        text_add_bytes(&popup->lines, text, rest == text ? 0 : (size_t)(tab - text));
        text_add_char(&popup->lines, '\0');
        text_add_bytes(&popup->lines, rest, length - (size_t)(rest - text));
        text_add_char(&popup->lines, '\0');
        text += length + (text[length] == '\n');
    } while (*text);
    return text_status(&popup->lines);
}

struct menu_item {
    int key;
    const char *label;
    struct line_subject subject;
};

struct menu {
    struct page page;
    const char *title;
    VEC(struct menu_item) items;
    int width;
    struct scroll scroll;
};

static int draw_menu(struct browser *browser, struct page *page)
{
    struct menu *menu = (struct menu *)page;
    struct box box = draw_box(browser, menu->title, menu->width, menu->items.count);

    scroll_fit(&menu->scroll, menu->items.count, box.height);
    for (int row = 0; row < box.height; row++) {
        size_t index = menu->scroll.first + (size_t)row;
        struct pen pen = box_pen(browser, &box, row);
        pen_write_cell(&pen, index == menu->scroll.selected ? STYLE_SELECTED : STYLE_PLAIN,
                       menu->items.items[index].label, box.width);
    }
    return 0;
}

static int press_in_menu(struct browser *browser, struct page *page, int key)
{
    struct menu *menu = (struct menu *)page;

    if (scroll_press(&menu->scroll, key))
        return 0;
    vec_each(item, &menu->items) {
        bool is_selected = (size_t)(item - menu->items.items) == menu->scroll.selected;
        if (key != item->key && !(is_selected && (key == PRESS_ENTER || key == PRESS_RIGHT)))
            continue;

        struct menu_item chosen = *item;
        browser_pop(browser);
        return action_take(browser, chosen.key, &chosen.subject);
    }
    if (key == PRESS_ESCAPE || key == PRESS_LEFT || key == 'q')
        browser_pop(browser);
    return 0;
}

static void release_menu(struct page *page)
{
    vec_release(&((struct menu *)page)->items);
}

int menu_open(struct browser *browser, const char *title)
{
    static const struct key_help keys[] = {{"Enter", "", "choose"}, {"Esc", "", "close"}, {0}};
    static const struct page_kind kind = {
        .keys = keys,
        .size = sizeof(struct menu),
        .is_popup = true,
        .draw = draw_menu,
        .press = press_in_menu,
        .release = release_menu,
    };

    struct menu *menu = TRY_MEMORY(browser_push(browser, &kind));
    menu->title = TRY_MEMORY(intern_string(&browser->names, title));
    return 0;
}

int menu_add(struct browser *browser, int key, const struct line_subject *subject,
             const char *label)
{
    struct menu *menu = (struct menu *)browser->top;
    struct menu_item item = {key, TRY_MEMORY(intern_string(&browser->names, label)), *subject};

    TRY(subject_keep(browser, &item.subject));
    menu->width = MAX(menu->width, string_width(label));
    return vec_push(&menu->items, item);
}

struct prompt_page {
    struct page page;
    const char *question;
    prompt_handler *accept;
    const char *before; /* NULL unless it is live */
    char typed[SEARCH_SIZE];
};

static int draw_prompt(struct browser *browser, struct page *page)
{
    const struct prompt_page *asking = (struct prompt_page *)page;
    struct pen pen = browser_pen(browser, browser_bottom(browser), false);
    const char *tail = asking->typed;

    pen_write(&pen, STYLE_ACCENT, asking->question);
    while (*tail && string_width(tail) >= pen_room(&pen))
        tail += string_fitting(tail, 4) ?: 1;
    pen_write(&pen, STYLE_PLAIN, tail);
    pen_write(&pen, STYLE_STRONG, "_");
    return 0;
}

static void edit(char *typed, int key)
{
    size_t length = strlen(typed);
    size_t last = 0;
    char bytes[MB_LEN_MAX];
    int size = key >= ' ' && key < PRESS_UP ? wctomb(bytes, (wchar_t)key) : 0;

    for (size_t at = 0; at < length; at += (size_t)MAX(mblen(typed + at, length - at), 1))
        last = at;
    if (key == PRESS_BACKSPACE)
        typed[last] = '\0';
    else if (key == PRESS_CONTROL('U'))
        typed[0] = '\0';
    else if (size > 0 && length + (size_t)size < SEARCH_SIZE)
        *(char *)mempcpy(typed + length, bytes, (size_t)size) = '\0';
}

static int press_in_prompt(struct browser *browser, struct page *page, int key)
{
    edit(((struct prompt_page *)page)->typed, key);

    const struct prompt_page asking = *(struct prompt_page *)page;
    if (key == PRESS_ENTER || key == PRESS_ESCAPE)
        browser_pop(browser);
    if (key != PRESS_ENTER && !asking.before)
        return 0;
    return asking.accept(browser, asking.page.below,
                         key == PRESS_ESCAPE ? asking.before : asking.typed);
}

int prompt_open(struct browser *browser, const char *question, const char *before,
                prompt_handler *accept)
{
    static const struct page_kind kind = {
        .size = sizeof(struct prompt_page),
        .is_popup = true,
        .is_prompt = true,
        .draw = draw_prompt,
        .press = press_in_prompt,
    };

    struct prompt_page *asking = TRY_MEMORY(browser_push(browser, &kind));
    asking->question = question;
    asking->accept = accept;
    asking->before = before ? TRY_MEMORY(intern_string(&browser->names, before)) : NULL;
    return 0;
}
