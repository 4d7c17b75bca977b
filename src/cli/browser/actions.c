/* The keys that mean the same on every page of a profile: zooming, and going to other pages. */
#include "base/parse.h"
#include "base/percent.h"
#include "cli/browser/page.h"

#include <inttypes.h>

const struct key_help action_keys[] = {
    {"c", "callers and callees of the function", "calls"},
    {"g", "flame graph", "flame"},
    {"a", "annotate the function", "annotate"},
    {"t", "zoom into the thread, or out again", "thread"},
    {"T", "choose a thread from a list"},
    {"d", "zoom into the binary, or out again", "binary"},
    {"k", "zoom into the kernel, or out again"},
    {"F", "percentages of the zoomed samples, or of all"},
    {"L", "hide what is below a percentage"},
    {"Tab Shift-Tab", "next or previous event"},
    {"0-9", "go by that event of a group"},
    {"V", "the function's whole name"},
    {"m", "menu for the line"},
    {0},
};

void thread_choice_describe(const struct thread_choice *choice, struct text *text)
{
    text_add(text, choice->match == BY_PID ? "process " : "thread ");
    text_add(text, choice->name ?: "");
    if (choice->match != BY_NAME)
        text_printf(text, " (%" PRId32 ")", choice->id);
}

static int zoom_to_thread(struct browser *browser, struct thread_choice choice)
{
    choice.name = choice.name ? TRY_MEMORY(intern_string(&browser->names, choice.name)) : NULL;
    browser->focus.thread = choice;
    return browser_rebuild(browser);
}

static int zoom_to_binary(struct browser *browser, const char *binary, bool only_kernel)
{
    browser->focus.only_kernel = only_kernel;
    browser->focus.binary = binary ? TRY_MEMORY(intern_string(&browser->names, binary)) : NULL;
    return browser_rebuild(browser);
}

int action_zoom_out(struct browser *browser)
{
    if (browser->focus.binary || browser->focus.only_kernel)
        return zoom_to_binary(browser, NULL, false);
    if (browser->focus.thread.match != ANY_THREAD)
        return zoom_to_thread(browser, (struct thread_choice){0});
    return KEY_UNUSED;
}

static int offer_threads(struct browser *browser)
{
    AUTO_VEC thread_sums sums = {0};
    uint64_t total = 0;

    TRY(threads_sum(browser->profile, browser_event(browser)->event, &sums));
    vec_each(sum, &sums)
        total += sum->period;
    TRY(menu_open(browser, "Threads"));
    TRY(menu_add(browser, ACTION_CHOOSE_THREAD, &(struct line_subject){0}, "100.00%  all threads"));
    vec_each(sum, &sums) {
        const struct thread_label *thread = sum->thread;
        struct line_subject subject = {
            {thread->tid < 0 ? BY_NAME : BY_TID, thread->tid, thread->comm}};
        AUTO_TEXT struct text label = {0};

        text_printf(&label, "%6.2f%%  %s", percent_of(sum->period, total), thread->comm);
        if (thread->tid >= 0)
            text_printf(&label, " (%" PRId32 ")", thread->tid);
        TRY(menu_add(browser, ACTION_CHOOSE_THREAD, &subject, text_string(&label)));
    }
    return 0;
}

static int offer(struct browser *browser, int key, const struct line_subject *subject,
                 const char *verb, const char *object)
{
    AUTO_FREE char *label = mem_printf("%c  %s%s", key, verb, object);
    return label ? menu_add(browser, key, subject, label) : -ENOMEM;
}

static int offer_actions(struct browser *browser, const struct line_subject *subject)
{
    const struct focus *focus = &browser->focus;
    bool is_in_thread = focus->thread.match != ANY_THREAD;
    AUTO_TEXT struct text thread = {0};

    thread_choice_describe(is_in_thread ? &focus->thread : &subject->thread, &thread);
    TRY(menu_open(browser, subject->function ?: "Menu"));
    if (subject->function) {
        TRY(offer(browser, 'a', subject, "Annotate", ""));
        TRY(offer(browser, 'c', subject, "Show callers and callees", ""));
    }
    if (is_in_thread || subject->thread.match != ANY_THREAD)
        TRY(offer(browser, 't', subject, is_in_thread ? "Zoom out of " : "Zoom into ",
                  text_string(&thread)));
    if (focus->binary || subject->binary)
        TRY(offer(browser, 'd', subject, focus->binary ? "Zoom out of " : "Zoom into ",
                  focus->binary ?: subject->binary));
    TRY(offer(browser, 'k', subject, focus->only_kernel ? "Zoom out of " : "Zoom into ",
              "the kernel"));
    TRY(offer(browser, 'T', subject, "Choose a thread", ""));
    return offer(browser, 'g', subject, "Show the flame graph", "");
}

static int switch_event(struct browser *browser, bool backwards)
{
    const struct listing *listing = browser->listing;
    size_t count = listing->sections.count;
    size_t members = listing->section->events.count;

    if (count == 1 && members == 1)
        return failure(ENOENT, "no other event has samples");
    if (count == 1) {
        browser->member = (browser->member + (backwards ? members - 1 : 1)) % members;
    } else {
        browser->member = 0;
        browser->section =
            listing->sections
                .items[(listing->section_number + (backwards ? count - 1 : 1)) % count];
    }
    return browser_rebuild(browser);
}

static int choose_member(struct browser *browser, size_t member)
{
    if (member >= browser->listing->section->events.count)
        return failure(ENOENT, "no event %zu is shown side by side here; they count from 0",
                       member);
    browser->member = member;
    return browser_rebuild(browser);
}

static int accept_limit(struct browser *browser, struct page *asker, const char *answer)
{
    double limit;

    (void)asker;
    if (parse_decimal(answer, &limit) < 0 || limit < 0 || limit > 100)
        return failure(EINVAL, "'%s' is not a percentage from 0 to 100", answer);
    browser->report.percent_limit = browser->report.graph.threshold = limit;
    return browser_rebuild(browser);
}

static int need_function(const struct line_subject *subject)
{
    return subject->function ? 0 : failure(ENOENT, "this line names no function");
}

int action_take(struct browser *browser, int key, const struct line_subject *subject)
{
    const struct focus *focus = &browser->focus;

    switch (key) {
    case 'a':
        return need_function(subject) ?: annotate_page_open(browser, subject);
    case 'c':
        return (subject->binary ? 0 : need_function(subject)) ?: calls_page_open(browser, subject);
    case 'V':
        return need_function(subject) ?: text_popup_open(browser, "Name", subject->function);
    case 'g':
        return flame_page_open(browser, subject);
    case 'm':
        return offer_actions(browser, subject);
    case 't':
        if (focus->thread.match != ANY_THREAD)
            return zoom_to_thread(browser, (struct thread_choice){0});
        return subject->thread.match == ANY_THREAD ? offer_threads(browser)
                                                   : zoom_to_thread(browser, subject->thread);
    case 'T':
        return offer_threads(browser);
    case ACTION_CHOOSE_THREAD:
        return zoom_to_thread(browser, subject->thread);
    case 'd':
        if (!focus->binary && !subject->binary)
            return failure(ENOENT, "this line names no binary");
        return zoom_to_binary(browser, focus->binary ? NULL : subject->binary, false);
    case 'k':
        return zoom_to_binary(browser, NULL, !focus->only_kernel);
    case 'F':
        browser->is_relative ^= true;
        return browser_rebuild(browser);
    case 'L':
        return prompt_open(browser, "Percent limit: ", NULL, accept_limit);
    case PRESS_TAB:
    case PRESS_BACK_TAB:
        return switch_event(browser, key == PRESS_BACK_TAB);
    default:
        return key >= '0' && key <= '9' ? choose_member(browser, (size_t)(key - '0')) : KEY_UNUSED;
    }
}
