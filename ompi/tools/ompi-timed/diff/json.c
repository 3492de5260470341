/* The comparison as JSON. Its shape is a promise to users. */
#include "../report/prose.h"
#include "../tool.h"
#include "diff.h"

static json_t *text(const char *string)
{
    return NULL == string || '\0' == *string ? json_null() : prose_json("%s", string);
}

static json_t *figure(int64_t value)
{
    return value < 0 ? json_null() : json_integer(value);
}

static json_t *describe_run(const comparison_t *comparison, timed_side_t side)
{
    const timed_analysis_t *run = comparison->runs[side];

    return must(json_pack("{so so si sI so sI}", "job", text(run->job.id), "program",
                          text(run->job.program), "ranks", run->job.ranks, "hosts",
                          (json_int_t) run->host_count, "pml",
                          text(run->rank_count > 0 ? run->ranks[0]->row.pml : NULL), "run_ns",
                          (json_int_t) comparison->diff->run_ns[side]));
}

static json_t *describe_cause(const timed_cause_change_t *cause)
{
    json_t *evidence = json_array();

    for (size_t i = 0; i < cause->evidence_count; i++) {
        json_array_append_new(evidence, prose_sentence(&cause->evidence[i]));
    }
    return must(json_pack("{ss sI sb so so? so}", "kind", cause->kind, "change_ns",
                          (json_int_t) cause->change_ns, "noise", cause->is_noise, "name",
                          prose_sentence(&cause->name), "finding",
                          NULL == cause->finding ? NULL : prose_sentence(&cause->finding->headline),
                          "evidence", evidence));
}

static json_t *describe_site(const timed_site_change_t *site, timed_side_t side)
{
    if (NULL == site->site[side]) {
        return json_null();
    }
    return must(json_pack("{so so so so so sb}", "site", text(site->site[side]), "count",
                          figure(site->count[side]), "bytes", figure(site->bytes[side]), "time_ns",
                          figure(site->time_ns[side]), "mean_ns", figure(site->mean_ns[side]),
                          "estimated", site->estimated[side]));
}

static json_t *describe_rank_in(const timed_rank_change_t *rank, timed_side_t side)
{
    return must(json_pack("{so so so so}", "host", text(rank->host[side]), "work_ns",
                          figure(rank->work_ns[side]), "mpi_ns", figure(rank->mpi_ns[side]),
                          "cpu_wait_ns", figure(rank->cpu_wait_ns[side])));
}

static json_t *describe_rank(const timed_rank_change_t *rank)
{
    return must(json_pack("{so sb so so}", "rank", figure(rank->rank), "noise", rank->is_noise, "a",
                          describe_rank_in(rank, A), "b", describe_rank_in(rank, B)));
}

static json_t *describe_link(const timed_link_figures_t *link)
{
    if (NULL == link->host) {
        return json_null();
    }
    return must(json_pack("{so so so so so so so so so}", "host", text(link->host), "rail",
                          text(link->rail), "peer_host", text(link->peer_host), "cost_ns",
                          figure(link->cost_ns), "bytes", figure(link->bytes), "rate",
                          figure(link->rate), "rtt_ns", figure(link->rtt_ns), "retransmits",
                          figure(link->retransmits), "foreign_bytes", figure(link->foreign_bytes)));
}

static void add(json_t *whole, const char *list, json_t *item)
{
    json_array_append_new(json_object_get(whole, list), must(item));
}

void diff_write_json(FILE *out, const comparison_t *comparison)
{
    const timed_diff_t *diff = comparison->diff;
    json_t *whole = must(json_pack(
        "{so so? sb so so s[] s[] so s[] s[] s[]}", "headline", prose_sentence(&diff->headline),
        "change_ns", diff->is_partial ? NULL : json_integer(diff->run_ns[B] - diff->run_ns[A]),
        "noise", diff->is_noise, "a", describe_run(comparison, A), "b", describe_run(comparison, B),
        "causes", "sites", "mean_rank", describe_rank(&diff->mean), "ranks", "links", "caveats"));

    for (size_t i = 0; i < diff->cause_count; i++) {
        add(whole, "causes", describe_cause(&diff->causes[i]));
    }
    for (size_t i = 0; i < diff->site_count; i++) {
        const timed_site_change_t *site = &diff->sites[i];
        add(whole, "sites",
            json_pack("{so so sb so so}", "api", text(site->api), "function", text(site->function),
                      "noise", site->is_noise, "a", describe_site(site, A), "b",
                      describe_site(site, B)));
    }
    for (size_t i = 0; i < diff->rank_count; i++) {
        add(whole, "ranks", describe_rank(&diff->ranks[i]));
    }
    for (size_t i = 0; i < diff->link_count; i++) {
        const timed_link_change_t *link = &diff->links[i];
        add(whole, "links",
            json_pack("{sb so so}", "noise", link->is_noise, "a", describe_link(&link->sides[A]),
                      "b", describe_link(&link->sides[B])));
    }
    for (size_t i = 0; i < comparison->caveat_count; i++) {
        add(whole, "caveats", prose_json("%s", comparison->caveats[i]));
    }
    (void) json_dumpf(whole, out, JSON_INDENT(2));
    (void) fputc('\n', out);
    json_decref(whole);
}
