#include "header.h"

#include "../source.h"
#include "../units.h"
#include "waits.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

static void draw_job(const model_t *model, canvas_t *canvas)
{
    const timed_job_t *job = &model->job;

    canvas_print(canvas, STYLE_STRONG, "%s", job->program);
    canvas_print(canvas, STYLE_PLAIN, "  job %s  ", job->id);
    canvas_print(canvas,
                 TIMED_STATE_DEAD == job->state      ? STYLE_ALARM
                 : TIMED_STATE_RUNNING == job->state ? STYLE_GOOD
                                                     : STYLE_PLAIN,
                 "%s", timed_state_name(job->state));
    if (model->live) {
        canvas_print(canvas, STYLE_PLAIN, " for %s", units_duration(model->now_ns).text);
    }
    canvas_print(canvas, STYLE_PLAIN, "  %zu of %d ranks, on ", model->rank_count, job->ranks);
    if (job->hosts > 1) {
        canvas_print(canvas, STYLE_PLAIN, "%d hosts", job->hosts);
    } else {
        canvas_print(canvas, STYLE_PLAIN, "%s", model->ranks[0]->row.host);
    }
    canvas_end_line(canvas);
}

static void draw_span(const view_t *view, const model_t *model, canvas_t *canvas)
{
    if (model->windowed) {
        canvas_print(canvas, STYLE_PLAIN, "From %s to %s: ", units_duration(model->since_ns).text,
                     units_duration(model->now_ns).text);
    } else if (model->live && view->totals) {
        canvas_print(canvas, STYLE_PLAIN, "So far: ");
    } else {
        canvas_print(canvas, STYLE_PLAIN, model->live ? "Last %s: " : "Whole run, %s: ",
                     units_duration(model->period_ns).text);
    }
}

/* A long job has overwritten its start, which takes nothing from the present rates. */
static uint64_t harmless_loss(const view_t *view, const model_t *model, const rank_t *rank)
{
    return model->live && !view->totals ? MIN(rank->lost_before, rank->row.lost) : 0;
}

static void draw_sums(const view_t *view, const model_t *model, canvas_t *canvas)
{
    const char *per = view->totals ? "" : "/s";
    uint64_t lost = 0;
    uint64_t before = 0;
    double bytes = 0;
    double messages = 0;
    bool observed = false;
    bool recorded = false;

    for (size_t i = 0; i < model->rank_count; i++) {
        const rank_t *rank = model->ranks[i];
        observed |= '\0' == *rank->row.bypass && !(rank->row.counters_only && model->windowed);
        recorded |= !rank->row.counters_only;
        before += harmless_loss(view, model, rank);
        lost += rank->row.lost - harmless_loss(view, model, rank);
        for (size_t j = 0; j < rank->lane_count; j++) {
            bytes += view_amount(view, model, &rank->lanes[j]->flow, BYTES);
            messages += view_amount(view, model, &rank->lanes[j]->flow, MESSAGES);
        }
    }
    draw_span(view, model, canvas);
    if (observed && bytes >= 0) {
        canvas_print(canvas, STYLE_STRONG, "%s%s", units_amount(bytes, "B").text, per);
        if (recorded) {
            canvas_print(canvas, STYLE_PLAIN, " in ");
            canvas_print(canvas, STYLE_STRONG, "%s", units_amount(messages, "").text);
            canvas_print(canvas, STYLE_PLAIN, " messages%s", per);
        }
        canvas_print(canvas, STYLE_PLAIN, ", ");
    }
    canvas_print(canvas, 0 == lost ? STYLE_PLAIN : STYLE_WARNING, "%" PRIu64 " record%s lost", lost,
                 1 == lost ? "" : "s");
    if (before > 0) {
        canvas_print(canvas, STYLE_FAINT, " (%s before top)",
                     units_amount((double) before, "").text);
    }
    canvas_end_line(canvas);
}

static void notice(canvas_t *canvas, style_t style, const roll_t *ranks, const char *text)
{
    if (ranks->count > 0) {
        canvas_print(canvas, style, "Rank%s %s %s", 1 == ranks->count ? "" : "s",
                     units_roll(ranks).text, text);
        canvas_end_line(canvas);
    }
}

static void draw_notices(const view_t *view, const model_t *model, canvas_t *canvas)
{
    const timed_job_t *job = &model->job;
    const int64_t missing = (int64_t) (job->recorded ? job->ranks : job->host_ranks) - job->rings;
    struct {
        roll_t dead, unobserved, counting, lossy, cut;
    } ranks = {0};

    for (size_t i = 0; i < model->rank_count; i++) {
        const timed_rank_t *row = &model->ranks[i]->row;
        roll_add_if(&ranks.dead, row->rank, TIMED_STATE_DEAD == row->state);
        roll_add_if(&ranks.unobserved, row->rank, '\0' != *row->bypass);
        roll_add_if(&ranks.counting, row->rank, row->counters_only);
        roll_add_if(&ranks.lossy, row->rank,
                    row->lost > harmless_loss(view, model, model->ranks[i]));
        roll_add_if(&ranks.cut, row->rank,
                    TIMED_CUT_NONE != row->cut && TIMED_CUT_KILLED != row->cut);
    }
    notice(canvas, STYLE_ALARM, &ranks.dead, "died: no MPI_Finalize.");
    notice(canvas, STYLE_WARNING, &ranks.unobserved,
           "unobserved, not idle. Run the job with '--mca pml ob1'.");
    notice(canvas, STYLE_WARNING, &ranks.counting,
           "at btl_timed_level=counters: no messages, delays or gaps.");
    notice(canvas, STYLE_WARNING, &ranks.lossy,
           "lost records: message counts are too low; ? is unknown.");
    notice(canvas, STYLE_WARNING, &ranks.cut, "ran on after the recording was cut.");
    if (missing > 0) {
        canvas_print(
            canvas, STYLE_WARNING, "%" PRId64 " rank%s %s", missing, 1 == missing ? "" : "s",
            job->recorded ? "unobserved: not in this recording."
                          : "of this host unobserved: without timed, not started or gone.");
        canvas_end_line(canvas);
    }
    const uint64_t given_up = timed_reader_given_up(model->reader, TIMED_TABLE_MESSAGES)
                              + timed_reader_given_up(model->reader, TIMED_TABLE_FRAGMENTS);
    if (given_up > 0) {
        canvas_print(canvas, STYLE_WARNING,
                     "%" PRIu64 " messages or fragments given up: too many were open at once.",
                     given_up);
        canvas_end_line(canvas);
    }
    if (timed_reader_unseen_calls(model->reader) > 0) {
        canvas_print(canvas, STYLE_WARNING, UNSEEN_CALLS, timed_reader_unseen_calls(model->reader));
        canvas_end_line(canvas);
    }
    if (0 != model->error) {
        canvas_print(canvas, STYLE_ALARM, "Cannot read %s.", timed_reader_error(model->reader));
        canvas_end_line(canvas);
    }
}

static void draw_opened(const view_t *view, const model_t *model, canvas_t *canvas)
{
    const rank_t *rank = model_rank(model, view->opened);

    canvas_print(canvas, STYLE_STRONG, "Peers of rank %d", view->opened);
    if (NULL != rank) {
        canvas_print(canvas, STYLE_PLAIN, "  %s  pid %d  cpus %s", rank->row.host, rank->row.pid,
                     rank->row.cpus);
    }
    if (model->pairs >= MAX_PAIRS) {
        canvas_print(canvas, STYLE_WARNING, "  (only the job's first %d pairs)", MAX_PAIRS);
    }
}

void header_draw(const view_t *view, const model_t *model, canvas_t *canvas)
{
    char *waits = waits_explain(model);

    draw_job(model, canvas);
    draw_sums(view, model, canvas);
    draw_notices(view, model, canvas);
    if (NULL != waits) {
        canvas_print(canvas, STYLE_ALARM, "%s", waits);
        canvas_end_line(canvas);
    }
    if (PAGE_PEERS == view->page) {
        draw_opened(view, model, canvas);
    }
    canvas_end_line(canvas);
    free(waits);
}
