/* A libFuzzer harness for the parsers of the btl_timed_* parameters. An input is the value. */
#include "opal/mca/common/timed/common_timed_parse.h"
#include "opal/mca/btl/timed/btl_timed_reach_rules.h"

#include <stdlib.h>
#include <string.h>

#define RANKS 12

static void require(bool holds)
{
    if (!holds) {
        abort();
    }
}

static void try_reach(const char *text)
{
    char error[TIMED_REACH_ERROR_BYTES] = "";
    timed_reach_rule_t *rules = NULL;
    const int rc = timed_reach_parse(text, RANKS, &rules, error);

    require(0 == rc || strlen(error) > 0);
    for (const timed_reach_rule_t *rule = rules; 0 == rc && NULL != rule; rule = rule->next) {
        for (int pair = 0; pair < RANKS * RANKS; pair++) {
            require(timed_reach_covers(rule, pair / RANKS, pair % RANKS)
                    == timed_reach_covers(rule, pair % RANKS, pair / RANKS));
        }
    }
    timed_reach_free(rules);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const words[] = {"on", "off", NULL};
    char *text = strndup((const char *) data, size);
    uint64_t bytes;

    require(timed_parse_word(text, words) < 2);
    require(0 != timed_parse_size(text, &bytes) || NULL != strpbrk(text, "0123456789"));
    require(timed_parse_flag(text) < 2);
    require(timed_parse_nearest(text, words) < 2);
    try_reach(text);
    free(text);
    return 0;
}
