#include "findings.h"

#include "../selection.h"
#include "../tool.h"
#include "prose.h"

#include <string.h>

/* A member's name, its type as --list-columns gives it, and its value for `finding`. */
#define EACH_MEMBER(X)                                                                             \
    X(kind, text, json_string(finding->kind))                                                      \
    X(severity, text,                                                                              \
      json_string(TIMED_SEVERITY_PROBLEM == finding->severity ? "problem" : "note"))               \
    X(cost_ns, duration, 0 == finding->cost_ns ? json_null() : json_integer(finding->cost_ns))     \
    X(headline, text, prose_sentence(&finding->headline))                                          \
    X(ranks, list, list_of(finding, finding->rank_count, rank_at))                                 \
    X(hosts, list, list_of(finding, finding->host_count, host_at))                                 \
    X(rails, list, list_of(finding, finding->rail_count, rail_at))                                 \
    X(site, text, '\0' == *finding->site ? json_null() : prose_json("%s", finding->site))          \
    X(evidence, list, list_of(finding, finding->evidence_count, evidence_at))                      \
    X(advice, list, list_of(finding, finding->advice_count, advice_at))

static json_t *rank_at(const timed_finding_t *finding, size_t index)
{
    return json_integer(finding->ranks[index]);
}

static json_t *host_at(const timed_finding_t *finding, size_t index)
{
    return prose_json("%s", finding->hosts[index]->name);
}

/* Several hosts' rails of one name are listed once. */
static json_t *rail_at(const timed_finding_t *finding, size_t index)
{
    for (size_t i = 0; i < index; i++) {
        if (0 == strcmp(finding->rails[i]->name, finding->rails[index]->name)) {
            return NULL;
        }
    }
    return prose_json("%s", finding->rails[index]->name);
}

static json_t *evidence_at(const timed_finding_t *finding, size_t index)
{
    return prose_sentence(&finding->evidence[index]);
}

static json_t *advice_at(const timed_finding_t *finding, size_t index)
{
    return prose_json("%s", finding->advice[index]);
}

/* An item that is NULL is left out. */
static json_t *list_of(const timed_finding_t *finding, size_t count,
                       json_t *(*item_at)(const timed_finding_t *, size_t))
{
    json_t *list = json_array();

    for (size_t i = 0; i < count; i++) {
        json_array_append_new(list, item_at(finding, i));
    }
    return list;
}

static json_t *describe_finding(const timed_finding_t *finding)
{
    json_t *object = json_object();

#define SET(name, type, value) json_object_set_new(object, #name, value);
    EACH_MEMBER(SET)
    return object;
}

static json_t *describe_efficiency(const timed_efficiency_t *efficiency)
{
    const bool known = efficiency->known;
    const bool replayed = efficiency->replayed;

    return must(json_pack("{so? so? so? so? sI so?}", "load_balance",
                          known ? json_real(efficiency->load_balance) : NULL, "serialisation",
                          replayed ? json_real(efficiency->serialisation) : NULL, "transfer",
                          replayed ? json_real(efficiency->transfer) : NULL, "parallel",
                          known ? json_real(efficiency->parallel) : NULL, "measured_ns",
                          (json_int_t) efficiency->measured_ns, "ideal_ns",
                          replayed ? json_integer(efficiency->ideal_ns) : NULL));
}

void findings_describe(void)
{
#define DESCRIBE(name, type, value) column_describe(#name, #type);
    EACH_MEMBER(DESCRIBE)
}

void findings_write(FILE *out, timed_analysis_t *run)
{
    const timed_finding_t *findings;
    const timed_caveat_t *caveats;
    const int caveat_count = timed_analysis_caveats(run, &caveats);
    const int count = timed_analysis_findings(run, &findings);
    json_t *whole = must(json_pack("{s[] so s[]}", "findings", "efficiency",
                                   describe_efficiency(&run->efficiency), "caveats"));

    must(count < 0 || caveat_count < 0 ? NULL : run);
    for (int i = 0; i < count; i++) {
        json_array_append_new(json_object_get(whole, "findings"), describe_finding(&findings[i]));
    }
    for (int i = 0; i < caveat_count; i++) {
        json_array_append_new(json_object_get(whole, "caveats"),
                              prose_sentence(&caveats[i].sentence));
    }
    (void) json_dumpf(whole, out, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
    (void) fputc('\n', out);
    json_decref(whole);
}
