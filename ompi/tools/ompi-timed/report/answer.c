#include "answer.h"

#include "../text.h"
#include "../tool.h"
#include "prose.h"

#include <stdlib.h>
#include <string.h>

static void write_sentence(text_t *text, const char *label, const timed_sentence_t *sentence)
{
    char *words = prose_words(sentence);

    text_item(text, label, "%s", words);
    free(words);
}

static bool tells_cost(const timed_finding_t *finding)
{
    for (int i = 0; i < TIMED_MAX_FIGURES; i++) {
        const timed_figure_t *figure = &finding->headline.figures[i];
        if (TIMED_FIGURE_DURATION == figure->type && (double) finding->cost_ns == figure->value) {
            return true;
        }
    }
    return false;
}

static figure_t cost_of(const timed_analysis_t *run, const timed_finding_t *finding)
{
    if (0 == finding->cost_ns || tells_cost(finding)) {
        return (figure_t){""};
    }
    return figure_of(
        " It cost %s, %s of the run.", prose_duration((double) finding->cost_ns).text,
        prose_percent((double) finding->cost_ns, (double) (run->last_ns - run->first_ns)).text);
}

static void write_whole(text_t *text, const timed_analysis_t *run, const char *title,
                        const timed_finding_t *finding)
{
    char *headline = prose_words(&finding->headline);

    text_skip(text);
    text_lead(text, "%s (%s): %s%s", title, finding->kind, headline, cost_of(run, finding).text);
    for (size_t i = 0; i < finding->evidence_count; i++) {
        write_sentence(text, "  - ", &finding->evidence[i]);
    }
    for (size_t i = 0; i < finding->advice_count; i++) {
        text_item(text, "  Try: ", "%s", finding->advice[i]);
    }
    free(headline);
}

static void write_verdict(text_t *text, const timed_analysis_t *run, const timed_caveat_t *caveats,
                          int caveat_count)
{
    const bool is_short
        = TIMED_PROBLEM_SHARE * (double) (run->last_ns - run->first_ns) < TIMED_PROBLEM_NS;

    text_skip(text);
    if (run->missing.profiled.count > 0) {
        text_lead(text, "No problem found in the totals, which cannot show every kind.");
        return;
    }
    if (0 == run->messages || 0 == run->group_count) {
        text_lead(text, "No %s were observed, so what the ranks waited for is unknown.",
                  0 == run->messages ? "messages" : "calls");
        return;
    }
    text_lead(text, "No problem%s found%s.",
              is_short ? figure_of(" of %d ms or more", TIMED_PROBLEM_NS / 1000000).text : "",
              0 == caveat_count ? ""
              : caveats[0].hole ? ", but this report is incomplete"
                                : " in what could be examined");
}

/* Without a problem, the costliest note is the answer, and is given whole. */
static void write_findings(text_t *text, const timed_analysis_t *run,
                           const timed_finding_t *findings, int count)
{
    int problems = 0;
    int next = 0;

    while (problems < count && TIMED_SEVERITY_PROBLEM == findings[problems].severity) {
        problems++;
    }
    for (; next < problems; next++) {
        write_whole(text, run,
                    1 == problems ? "Problem"
                                  : figure_of("Problem %d of %d", next + 1, problems).text,
                    &findings[next]);
    }
    if (0 == problems && count > 0 && findings[0].cost_ns > 0) {
        write_whole(text, run, "Note", &findings[next++]);
    }
    text_skip(text);
    for (; next < count; next++) {
        write_sentence(text, "Note: ", &findings[next].headline);
    }
}

static void write_efficiency(text_t *text, const timed_analysis_t *run)
{
    const timed_efficiency_t *efficiency = &run->efficiency;
    const char *obstacle = NULL == efficiency->obstacle ? "" : efficiency->obstacle;
    const double saved_ns = (double) (efficiency->measured_ns - efficiency->ideal_ns);

    if (efficiency->known && efficiency->replayed) {
        text_item(text, "", "Efficiency %s: load balance %s, serialisation %s, transfer %s.",
                  prose_percent(efficiency->parallel, 1).text,
                  prose_percent(efficiency->load_balance, 1).text,
                  prose_percent(efficiency->serialisation, 1).text,
                  prose_percent(efficiency->transfer, 1).text);
    } else if (efficiency->known) {
        text_item(text, "", "Efficiency %s, with a load balance of %s.",
                  prose_percent(efficiency->parallel, 1).text,
                  prose_percent(efficiency->load_balance, 1).text);
    }
    if (efficiency->known
        && (double) efficiency->start_stop_ns
               >= TIMED_PROBLEM_SHARE * (double) efficiency->measured_ns) {
        text_item(
            text, "", "That leaves out %s, %s of the run, in starting and ending MPI.",
            prose_duration((double) efficiency->start_stop_ns).text,
            prose_percent((double) efficiency->start_stop_ns, (double) efficiency->measured_ns)
                .text);
    }
    if (!efficiency->replayed) {
        text_item(text, "", "The %sefficiencies and the time on an ideal network are unknown%s%s.",
                  efficiency->known ? "other " : "", '\0' == *obstacle ? "" : ": ", obstacle);
    } else if (0 == run->network_bytes && saved_ns <= 0) {
        text_item(text, "", "No data left its host, so a better network would save nothing.");
    } else {
        text_item(
            text, "", "On an ideal network the run would take %s, which is %s less.",
            prose_duration((double) efficiency->ideal_ns).text,
            prose_percent(saved_ns > 0 ? saved_ns : 0, (double) efficiency->measured_ns).text);
    }
}

void answer_write(FILE *out, timed_analysis_t *run)
{
    const timed_finding_t *findings;
    const timed_caveat_t *caveats;
    const int caveat_count = timed_analysis_caveats(run, &caveats);
    const int count = timed_analysis_findings(run, &findings);
    text_t text = text_begin(out);

    must(count < 0 || caveat_count < 0 ? NULL : run);
    char *title = prose_run(run);
    text_item(&text, "", "%s", title);
    free(title);
    if (0 == count || TIMED_SEVERITY_PROBLEM != findings[0].severity) {
        write_verdict(&text, run, caveats, caveat_count);
    }
    write_findings(&text, run, findings, count);
    write_efficiency(&text, run);
    for (int i = 0; i < caveat_count; i++) {
        write_sentence(&text, caveats[i].hole ? "Missing: " : "Caveat: ", &caveats[i].sentence);
    }
}
