#include "cli/browser/page.h"

#include "views/report/plan.h"

void *browser_push(struct browser *browser, const struct page_kind *kind)
{
    struct page *made = mem_zeroed(1, kind->size);

    if (made) {
        *made = (struct page){.kind = kind, .below = browser->top};
        browser->top = made;
    }
    return made;
}

void browser_pop(struct browser *browser)
{
    struct page *page = browser->top;

    browser->top = page->below;
    if (page->kind->release)
        page->kind->release(page);
    free(page);
}

void browser_forget_profile(struct browser *browser)
{
    if (browser->stacks)
        call_stacks_free(TAKE(browser->stacks));
    if (browser->listing)
        listing_free(TAKE(browser->listing));
    if (browser->previous)
        listing_free(TAKE(browser->previous));
}

static int find_listing(struct browser *browser, const struct listing_request *request)
{
    if (browser->listing && listing_serves(browser->listing, request))
        return 0;

    AUTO(listing) struct listing *older = browser->previous;
    browser->previous = TAKE(browser->listing);
    if (older && listing_serves(older, request)) {
        browser->listing = TAKE(older);
        return 0;
    }
    if (older)
        listing_free(TAKE(older));
    return listing_new(browser->profile, request, &browser->listing);
}

int browser_rebuild(struct browser *browser)
{
    struct report_options fitted = browser->report;
    struct listing_request request = {&fitted, &browser->focus, browser->section,
                                      browser->is_relative};

    if (browser->stacks)
        call_stacks_free(TAKE(browser->stacks));
    browser->edition++;
    TRY(report_fit(session_header(browser->profile->session), &fitted));
    TRY(find_listing(browser, &request));
    TRY(listing_narrow(browser->listing, &request));
    if (browser->listing->section->rows.count)
        browser->section = browser->listing->sections.items[browser->listing->section_number];
    browser->member = MIN(browser->member, browser->listing->section->events.count - 1);
    return 0;
}

int browser_need_stacks(struct browser *browser)
{
    return browser->stacks ? 0
                           : call_stacks_new(browser->listing, browser->member, &browser->stacks);
}

struct pen browser_pen(const struct browser *browser, int line, bool is_selected)
{
    struct pen pen = {&browser->display, line, 0, browser->display.columns};

    if (browser->is_covered) {
        pen.forced = is_selected ? STYLE_STRONG : STYLE_FAINT;
    } else if (is_selected) {
        pen.forced = STYLE_SELECTED;
        pen_skip_to(&pen, STYLE_SELECTED, pen.end);
        pen.column = 0;
    }
    return pen;
}

void scroll_fit(struct scroll *scroll, size_t count, int height)
{
    scroll->count = count;
    scroll->height = MAX(height, 1);

    size_t visible = (size_t)scroll->height;
    scroll->selected = MIN(scroll->selected, count ? count - 1 : 0);
    scroll->first = MIN(scroll->first, count > visible ? count - visible : 0);
    scroll->first = MIN(scroll->first, scroll->selected);
    if (scroll->selected - scroll->first >= visible)
        scroll->first = scroll->selected - visible + 1;
}

bool scroll_press(struct scroll *scroll, int key)
{
    size_t page = (size_t)scroll->height;

    switch (key) {
    case PRESS_UP:
        scroll->selected -= scroll->selected > 0;
        break;
    case PRESS_DOWN:
        scroll->selected++;
        break;
    case PRESS_PAGE_UP:
        scroll->selected -= MIN(page, scroll->selected);
        scroll->first -= MIN(page, scroll->first);
        break;
    case PRESS_PAGE_DOWN:
    case ' ':
        scroll->selected += page;
        scroll->first += page;
        break;
    case PRESS_HOME:
        scroll->selected = 0;
        break;
    case PRESS_END:
        scroll->selected = scroll->count;
        break;
    default:
        return false;
    }
    scroll_fit(scroll, scroll->count, scroll->height);
    return true;
}

int subject_keep(struct browser *browser, struct line_subject *subject)
{
    const char **names[] = {&subject->thread.name, &subject->binary, &subject->function};

    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (*names[i])
            *names[i] = TRY_MEMORY(intern_string(&browser->names, *names[i]));
    return 0;
}
