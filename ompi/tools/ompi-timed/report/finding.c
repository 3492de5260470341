#include "finding.h"

#include "../tool.h"

#include <math.h>

json_t *finding_add(json_t *list, const char *kind, level_t level, double weight, json_t *title)
{
    const double order = (LEVEL_PROBLEM == level ? 2 : 0) + fmin(weight, 1);
    json_t *finding
        = must(json_pack("{ss sb sf so s[] s[]}", "kind", kind, "problem", LEVEL_PROBLEM == level,
                         "order", order, "title", title, "evidence", "advice"));
    size_t place = 0;

    while (place < json_array_size(list)
           && json_real_value(json_object_get(json_array_get(list, place), "order")) >= order) {
        place++;
    }
    json_array_insert_new(list, place, finding);
    return finding;
}

void finding_advise(json_t *finding, const char *advice)
{
    json_array_append_new(json_object_get(finding, "advice"), json_string(advice));
}

void finding_point(const run_t *run, json_t *finding, int64_t from_ns, int64_t to_ns, int32_t rank)
{
    json_object_set_new(finding, "place",
                        json_pack("{sI sI si}", "from", (json_int_t) (from_ns - run->start_ns),
                                  "to", (json_int_t) (to_ns - run->start_ns), "rank", rank));
}
