/* The library's own words. Those of the rows are shared with the component. */
#include "timed.h"

#include "opal/timed/call_names.h"

const char *timed_version(void)
{
    return TIMED_VERSION;
}

const char *timed_state_name(timed_state_t state)
{
    static const char *const words[] = {"running", "finished", "dead", "unobserved", "unreadable"};
    return (size_t) state < sizeof(words) / sizeof(words[0]) ? words[state] : "";
}

const char *timed_cut_name(timed_cut_t cut)
{
    static const char *const names[]
        = {"", "killed", "limit", "disk", "stopped", "truncated", "unseen"};
    return (size_t) cut < sizeof(names) / sizeof(names[0]) ? names[cut] : "";
}

const char *timed_known_call(size_t index)
{
    return index < TIMED_CALL_COUNT - 1 ? timed_call_name((unsigned) index + 1) : NULL;
}
