/* The comparison as text: the headline, its causes, and tables of the largest changes. */
#include "../report/prose.h"
#include "../text.h"
#include "../tool.h"
#include "diff.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    SHOWN_SITES = 5,
    SHOWN_RANKS = 4,
    SHOWN_LINKS = 3,
};

#define UNKNOWN ((figure_t){"-"})

static figure_t time_of(int64_t ns)
{
    return ns < 0 ? UNKNOWN : units_duration(ns);
}

static figure_t amount_of(int64_t value, const char *unit)
{
    return value < 0 ? UNKNOWN : units_amount((double) value, unit);
}

static figure_t time_change(int64_t ns)
{
    return figure_of("%s%s", ns > 0 ? "+" : ns < 0 ? "-" : "", units_duration(llabs(ns)).text);
}

static figure_t amount_change(const int64_t values[TIMED_SIDES])
{
    if (values[A] < 0 || values[B] < 0 || 0 == (values[A] | values[B])) {
        return UNKNOWN;
    }
    if (values[A] == values[B] || 0 == values[A]) {
        return figure_of("%s", 0 == values[A] ? "new" : "same");
    }
    const double ratio = (double) values[B] / (double) values[A];
    return ratio >= 10 ? figure_of("%sx", units_amount(round(ratio), "").text)
                       : figure_of("%+.*f%%", fabs(ratio - 1) < 0.01, 100 * (ratio - 1));
}

static void add_heading(text_table_t *table, const char *const *titles)
{
    for (int i = 0; i < table->columns; i++) {
        text_cell(table, "%s", titles[i]);
    }
}

static void write_sentence(text_t *text, const char *before, const timed_sentence_t *sentence)
{
    char *words = prose_words(sentence);

    text_item(text, "           ", "%s%s", before, words);
    free(words);
}

static void write_causes(text_t *text, const timed_diff_t *diff)
{
    int64_t noise_ns = diff->run_ns[B] - diff->run_ns[A];
    size_t i = 0;

    for (; i < diff->cause_count && !diff->causes[i].is_noise; i++) {
        const timed_cause_change_t *cause = &diff->causes[i];
        char *name = prose_words(&cause->name);

        text_item(text, figure_of("%9s  ", time_change(cause->change_ns).text).text, "%s", name);
        free(name);
        if (NULL != cause->finding) {
            write_sentence(text, cause->change_ns > 0 ? "B: " : "A: ", &cause->finding->headline);
        }
        for (size_t k = 0; k < cause->evidence_count; k++) {
            write_sentence(text, "", &cause->evidence[k]);
        }
        noise_ns -= cause->change_ns;
    }
    if (0 < i && i < diff->cause_count) {
        text_item(text, figure_of("%9s  ", time_change(noise_ns).text).text,
                  "smaller changes, each within noise");
    }
}

static void end_table(text_t *text, text_table_t *table, size_t changed, size_t shown)
{
    text_skip(text);
    text_table(text, table);
    if (changed > shown) {
        text_item(text, "", "%zu more changed, which --format json lists.", changed - shown);
    }
}

/* A line goes without its file's directory. Where there is no one line, the function says more. */
static void add_place(text_table_t *table, const timed_site_change_t *site)
{
    const char *place = site->site[NULL != site->site[B] ? B : A];
    const bool is_site
        = '\0' == *site->function || ('\0' != *place && NULL == strstr(place, "+0x"));

    place = is_site ? place : site->function;
    const char *callers = strstr(place, " < ");
    const char *end = NULL != callers ? callers : strchr(place, '\0');
    const char *slash = is_site ? memrchr(place, '/', (size_t) (end - place)) : NULL;

    place = NULL != slash ? slash + 1 : place;
    text_cell(table, "%.*s", (int) (end - place), place);
}

/* Each of these three returns whether anything changed beyond noise. */
static bool write_sites(text_t *text, const timed_diff_t *diff)
{
    text_table_t table = {.columns = 7, .names = 2};
    size_t changed = 0;

    if (0 == diff->site_count || diff->sites->is_noise) {
        return false;
    }
    add_heading(&table,
                (const char *[]){"call", "site", "A/rank", "B/rank", "change", "count", "bytes"});
    for (; changed < diff->site_count && !diff->sites[changed].is_noise; changed++) {
        const timed_site_change_t *site = &diff->sites[changed];

        if (changed < SHOWN_SITES) {
            text_cell(&table, "%s", site->api);
            add_place(&table, site);
            text_cell(&table, "%s%s", site->estimated[A] ? "~" : "",
                      time_of(site->mean_ns[A]).text);
            text_cell(&table, "%s%s", site->estimated[B] ? "~" : "",
                      time_of(site->mean_ns[B]).text);
            text_cell(&table, "%s", time_change(site->mean_ns[B] - site->mean_ns[A]).text);
            text_cell(&table, "%s", amount_change(site->count).text);
            text_cell(&table, "%s", amount_change(site->bytes).text);
        }
    }
    end_table(text, &table, changed, SHOWN_SITES);
    return true;
}

static void add_rank(text_table_t *table, const timed_rank_change_t *rank)
{
    const int64_t *const times_ns[] = {rank->work_ns, rank->mpi_ns, rank->cpu_wait_ns};
    const bool moved = 0 != strcmp(rank->host[A], rank->host[B]);

    text_cell(table, "%s", TIMED_NO_RANK == rank->rank ? "mean" : figure_of("%d", rank->rank).text);
    text_cell(table, "%s%s%s", moved ? rank->host[A] : "", moved ? " → " : "", rank->host[B]);
    for (size_t i = 0; i < sizeof(times_ns) / sizeof(times_ns[0]); i++) {
        if (times_ns[i][A] < 0 && times_ns[i][B] < 0) {
            text_cell(table, "%s", UNKNOWN.text);
        } else {
            text_cell(table, "%s → %6s", time_of(times_ns[i][A]).text,
                      time_of(times_ns[i][B]).text);
        }
    }
}

static bool write_ranks(text_t *text, const timed_diff_t *diff)
{
    text_table_t table = {.columns = 5, .names = 2};
    size_t changed = 0;

    if (diff->mean.is_noise && (0 == diff->rank_count || diff->ranks->is_noise)) {
        return false;
    }
    add_heading(&table, (const char *[]){"rank", "host", "work", "in MPI", "wait for a core"});
    for (; changed < diff->rank_count && !diff->ranks[changed].is_noise; changed++) {
        if (changed < SHOWN_RANKS) {
            add_rank(&table, &diff->ranks[changed]);
        }
    }
    if (0 == changed || changed > SHOWN_RANKS || changed < diff->rank_count) {
        add_rank(&table, &diff->mean);
    }
    end_table(text, &table, changed, SHOWN_RANKS);
    return true;
}

static void add_link(text_table_t *table, const timed_link_figures_t sides[TIMED_SIDES],
                     timed_side_t side)
{
    const timed_link_figures_t *link = &sides[side];
    const bool repeats = B == side && NULL != sides[A].host
                         && 0 == strcmp(link->host, sides[A].host)
                         && 0 == strcmp(link->rail, sides[A].rail)
                         && 0 == strcmp(link->peer_host, sides[A].peer_host);

    if (repeats) {
        text_cell(table, "%s", "");
    } else {
        text_cell(table, "%s %s → %s", link->host, link->rail,
                  '\0' == *link->peer_host ? "others" : link->peer_host);
    }
    text_cell(table, "%s", A == side ? "A" : "B");
    text_cell(table, "%s", amount_of(link->bytes, "B").text);
    text_cell(table, "%s",
              link->rate < 0 ? UNKNOWN.text : units_amount(8 * (double) link->rate, "bit/s").text);
    text_cell(table, "%s", time_of(link->rtt_ns).text);
    text_cell(table, "%s", amount_of(link->retransmits, "").text);
    text_cell(table, "%s", amount_of(link->foreign_bytes, "B").text);
}

static bool write_links(text_t *text, const timed_diff_t *diff)
{
    text_table_t table = {.columns = 7, .names = 2};
    size_t changed = 0;

    if (0 == diff->link_count || diff->links->is_noise) {
        return false;
    }
    add_heading(&table,
                (const char *[]){"link", "run", "bytes", "rate", "rtt", "resent", "foreign"});
    for (; changed < diff->link_count && !diff->links[changed].is_noise; changed++) {
        for (timed_side_t side = A; changed < SHOWN_LINKS && side < TIMED_SIDES; side++) {
            if (NULL != diff->links[changed].sides[side].host) {
                add_link(&table, diff->links[changed].sides, side);
            }
        }
    }
    end_table(text, &table, changed, SHOWN_LINKS);
    return true;
}

/* What was not compared is not said to be unchanged. */
static void write_tables(text_t *text, const timed_diff_t *diff)
{
    const char *same[3];
    size_t count = 0;

    if (!write_sites(text, diff) && diff->site_count > 0) {
        same[count++] = "site";
    }
    if (!write_ranks(text, diff) && diff->rank_count > 0) {
        same[count++] = "rank";
    }
    if (!write_links(text, diff) && diff->link_count > 0) {
        same[count++] = "link";
    }
    text_skip(text);
    if (count > 0 && !diff->is_partial) {
        text_item(text, "", "No %s%s%s%s%s changed beyond noise.", same[0], 3 == count ? ", " : "",
                  3 == count ? same[1] : "", count > 1 ? " or " : "",
                  count > 1 ? same[count - 1] : "");
    }
}

void diff_write_text(FILE *out, const comparison_t *comparison)
{
    text_t text = text_begin(out);
    char *headline = prose_words(&comparison->diff->headline);

    text_lead(&text, "%s", headline);
    free(headline);
    write_causes(&text, comparison->diff);
    write_tables(&text, comparison->diff);
    for (timed_side_t side = A; side < TIMED_SIDES; side++) {
        char *title = prose_run(comparison->runs[side]);
        text_item(&text, A == side ? "A is " : "B is ", "%s", title);
        free(title);
    }
    for (size_t i = 0; i < comparison->caveat_count; i++) {
        text_item(&text, "Caveat: ", "%s", comparison->caveats[i]);
    }
}
