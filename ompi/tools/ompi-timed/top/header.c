#include "header.h"

#include "../source.h"
#include "../units.h"
#include "waits.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define HOST_NOTICES 4

static void draw_job(const timed_analysis_t *run, canvas_t *canvas)
{
    const timed_job_t *job = &run->job;

    canvas_print(canvas, STYLE_STRONG, "%s", job->program);
    canvas_print(canvas, STYLE_PLAIN, "  job %s  ", job->id);
    canvas_print(canvas,
                 TIMED_STATE_DEAD == job->state      ? STYLE_ALARM
                 : TIMED_STATE_RUNNING == job->state ? STYLE_GOOD
                                                     : STYLE_PLAIN,
                 "%s", timed_state_name(job->state));
    if (run->live) {
        canvas_print(canvas, STYLE_PLAIN, " for %s",
                     units_duration(run->now_ns - run->start_ns).text);
    }
    canvas_print(canvas, STYLE_PLAIN, "  %zu of %d ranks, on ", run->rank_count, job->ranks);
    if (job->hosts > 1) {
        canvas_print(canvas, STYLE_PLAIN, "%d hosts", job->hosts);
    } else {
        canvas_print(canvas, STYLE_PLAIN, "%s", run->ranks[0]->row.host);
    }
    canvas_end_line(canvas);
}

static void draw_span(const view_t *view, const timed_analysis_t *run, canvas_t *canvas)
{
    if (run->windowed) {
        canvas_print(canvas, STYLE_PLAIN,
                     "From %s to %s: ", units_duration(run->since_ns - run->start_ns).text,
                     units_duration(run->now_ns - run->start_ns).text);
    } else if (run->live && view->totals) {
        canvas_print(canvas, STYLE_PLAIN, "So far: ");
    } else {
        canvas_print(canvas, STYLE_PLAIN, run->live ? "Last %s: " : "Whole run, %s: ",
                     units_duration(view_period_ns(run)).text);
    }
}

static void draw_sums(const view_t *view, const timed_analysis_t *run, canvas_t *canvas)
{
    const char *per = view->totals ? "" : "/s";
    /* A long job has overwritten its start, which takes nothing from the present rates. */
    const uint64_t before = view->totals ? 0 : run->lost_before;
    const uint64_t lost = run->missing.lost - before;
    double bytes = 0;
    double messages = 0;
    size_t unseen = 0;
    const bool is_profiled = run->missing.profiled.count == run->rank_count;

    for (size_t i = 0; i < run->rank_count; i++) {
        const timed_rank_figures_t *rank = run->ranks[i];

        if (!view_has_amounts(view, run, rank)) {
            unseen++;
            continue;
        }
        unseen += '\0' != *rank->row.bypass || rank->row.lacks_fragments
                  || (run->windowed && rank->row.counters_only);
        for (size_t j = 0; j < rank->use_count; j++) {
            bytes += view_amount(view, run, &rank->uses[j]->moved_bytes);
            messages += view_amount(view, run, &rank->uses[j]->messages);
        }
        for (size_t j = 0; rank->row.is_profiled && j < rank->peer_count; j++) {
            messages += view_amount(view, run, &rank->peers[j]->sent_messages);
        }
    }
    draw_span(view, run, canvas);
    if (unseen < run->rank_count && bytes >= 0) {
        canvas_print(canvas, STYLE_STRONG, "%s%s", units_amount(bytes, "B").text, per);
        if (is_profiled
            || (run->missing.counters_only.count < run->rank_count && !run->job.totals_only)) {
            canvas_print(canvas, STYLE_PLAIN, " in ");
            canvas_print(canvas, STYLE_STRONG, "%s", units_amount(messages, "").text);
            canvas_print(canvas, STYLE_PLAIN, " messages%s", per);
        }
        canvas_print(canvas, STYLE_PLAIN, ", ");
    }
    if (run->job.totals_only || is_profiled) {
        canvas_print(canvas, STYLE_PLAIN, is_profiled ? "from totals" : "from status pages");
        if (run->job.hosts > 1 && run->job.remote) {
            canvas_print(canvas, STYLE_PLAIN, ", clocks aligned to within %s",
                         units_duration(run->missing.clock_error_ns).text);
        }
        canvas_end_line(canvas);
        return;
    }
    if (run->missing.loss_unknown.count > 0) {
        canvas_print(canvas, STYLE_WARNING, "loss unknown, at least ");
    }
    canvas_print(canvas, 0 == lost ? STYLE_PLAIN : STYLE_WARNING, "%" PRIu64 " record%s lost", lost,
                 1 == lost ? "" : "s");
    if (before > 0) {
        canvas_print(canvas, STYLE_FAINT, " (%s before top)",
                     units_amount((double) before, "").text);
    }
    canvas_end_line(canvas);
}

static void notice(canvas_t *canvas, style_t style, const timed_ranks_t *ranks, const char *text)
{
    if (ranks->count > 0) {
        canvas_print(canvas, style, "Rank%s %s %s", 1 == ranks->count ? "" : "s",
                     units_ranks(ranks).text, text);
        canvas_end_line(canvas);
    }
}

static void draw_starved(const view_t *view, const timed_analysis_t *run, canvas_t *canvas)
{
    const timed_rank_figures_t *worst = NULL;
    size_t count = 0;

    for (size_t i = 0; i < run->rank_count; i++) {
        const double share = view_cpu_wait(view, run, run->ranks[i]);
        if (share >= LONG_CPU_WAIT) {
            worst = 0 == count++ || share > view_cpu_wait(view, run, worst) ? run->ranks[i] : worst;
        }
    }
    if (NULL == worst) {
        return;
    }
    canvas_print(canvas, STYLE_WARNING, "Rank %d had no core for %s of the time", worst->row.rank,
                 units_share(view_cpu_wait(view, run, worst)).text);
    if (count > 1) {
        canvas_print(canvas, STYLE_WARNING, ", and %zu more for over %s", count - 1,
                     units_share(LONG_CPU_WAIT).text);
    }
    canvas_print(canvas, STYLE_WARNING, ".");
    canvas_end_line(canvas);
}

static void draw_host_notice(void *canvas, const char *line)
{
    canvas_print(canvas, STYLE_WARNING, "%s", line);
    canvas_end_line(canvas);
}

static void draw_notices(const view_t *view, const timed_analysis_t *run, canvas_t *canvas)
{
    const timed_missing_t *missing = &run->missing;
    const uint64_t given_up = missing->given_up_messages + missing->given_up_fragments;

    notice(canvas, STYLE_ALARM, &missing->died, "died: no MPI_Finalize.");
    notice(canvas, STYLE_WARNING, &missing->unobserved,
           "unobserved, not idle: its PML cannot be timed.");
    notice(canvas, STYLE_WARNING, &missing->without_fragments,
           "on unobserved rails, not idle: timed cannot follow this UCX.");
    notice(canvas, STYLE_WARNING, &missing->counters_only,
           "at btl_timed_level=counters: no messages, delays or gaps.");
    notice(canvas, STYLE_PLAIN, &missing->profiled,
           "at btl_timed_level=profile: no delays or gaps.");
    notice(canvas, STYLE_WARNING, view->totals ? &missing->lossy : &run->lossy_since,
           "lost records: message counts are too low; ? is unknown.");
    notice(canvas, STYLE_WARNING, &missing->outlived, "ran on after the recording was cut.");
    draw_starved(view, run, canvas);
    hosts_list_problems(run->reader, HOST_NOTICES, draw_host_notice, canvas);
    notice(canvas, STYLE_WARNING, &missing->cut[TIMED_CUT_UNSEEN], "not seen now.");
    if (run->job.remote) {
        notice(canvas, STYLE_WARNING, &missing->absent, "not seen: on no host that was read.");
    } else if (missing->unfound > 0) {
        canvas_print(canvas, STYLE_WARNING, "%zu rank%s %s", missing->unfound,
                     1 == missing->unfound ? "" : "s",
                     run->job.recorded
                         ? "unobserved: not in this recording."
                         : "of this host unobserved: without timed, not started or gone.");
        canvas_end_line(canvas);
    }
    if (given_up > 0) {
        canvas_print(canvas, STYLE_WARNING,
                     "%" PRIu64 " messages or fragments given up: too many were open at once.",
                     given_up);
        canvas_end_line(canvas);
    }
    if (missing->unseen_calls > 0) {
        canvas_print(canvas, STYLE_WARNING, UNSEEN_CALLS, missing->unseen_calls);
        canvas_end_line(canvas);
    }
    if (0 != run->error) {
        canvas_print(canvas, STYLE_ALARM, "Cannot read %s.", source_error(run));
        canvas_end_line(canvas);
    }
}

static void draw_opened(const view_t *view, const timed_analysis_t *run, canvas_t *canvas)
{
    const timed_rank_figures_t *rank = timed_analysis_rank(run, view->opened);

    canvas_print(canvas, STYLE_STRONG, "Peers of rank %d", view->opened);
    if (NULL != rank) {
        canvas_print(canvas, STYLE_PLAIN, "  %s  pid %d  cpus %s", rank->row.host, rank->row.pid,
                     rank->row.cpus);
    }
    if (run->pairs >= TIMED_MAX_PAIRS) {
        canvas_print(canvas, STYLE_WARNING, "  (only the job's first %d pairs)", TIMED_MAX_PAIRS);
    }
}

/* A screen breaks it between words. A snapshot keeps it on one line, for scripts. */
static void draw_verdict(char *words, canvas_t *canvas)
{
    for (char *dash; canvas->ascii && NULL != (dash = strstr(words, "–"));) {
        *dash = '-';
        memmove(dash + 1, dash + strlen("–"), strlen(dash + strlen("–")) + 1);
    }
    for (const char *word; NULL != (word = strsep(&words, " "));) {
        if (canvas->clips && canvas->column > 0
            && canvas->column + 1 + canvas_measure(word) > canvas->width) {
            canvas_end_line(canvas);
        }
        canvas_print(canvas, STYLE_ALARM, "%s%s", 0 == canvas->column ? "" : " ", word);
    }
    canvas_end_line(canvas);
}

void header_draw(const view_t *view, timed_analysis_t *run, canvas_t *canvas)
{
    char *waits = waits_explain(run);

    draw_job(run, canvas);
    draw_sums(view, run, canvas);
    if (NULL != waits) {
        draw_verdict(waits, canvas);
    }
    draw_notices(view, run, canvas);
    if (PAGE_PEERS == view->page) {
        draw_opened(view, run, canvas);
    }
    canvas_end_line(canvas);
    free(waits);
}
