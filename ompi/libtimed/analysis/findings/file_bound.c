/* The ranks spent much time in MPI's calls on files, and not in exchanging their data. */
#include "../evidence.h"

static void find(analysis_t *analysis)
{
    const rank_t *worst = NULL;
    double file_ns = 0;

    EACH_RANK (rank, analysis) {
        worst = NULL == worst || rank->file_ns > worst->file_ns ? rank : worst;
        file_ns += (double) rank->file_ns;
    }
    if (NULL == worst || worst->file_ns < SIGNIFICANT_NS
        || (double) worst->file_ns < NOTE_SHARE * run_span_ns(analysis)) {
        return;
    }
    draft_t draft = NOTE(analysis, worst->file_ns, "Rank {} spent {}, {} of the run, on files.",
                         NUMBER(worst->pub.row.rank), DURATION(worst->file_ns),
                         SHARE(worst->file_ns, run_span_ns(analysis)));
    EVIDENCE(&draft,
             "Over all ranks it comes to {}, or {} of their time. The exchange of data in reads "
             "and writes is not counted.",
             DURATION(file_ns),
             SHARE(file_ns, run_span_ns(analysis) * (double) analysis->pub.rank_count));
    timed_finding_advise(&draft, "See in `ompi-timed profile` which calls take the time.");
    timed_finding_advise(&draft, "Read and write in fewer and larger pieces, as collective calls "
                                 "such as `MPI_File_write_all` allow.");
    timed_finding_submit(&draft);
}

const timed_finder_t timed_file_bound_finder
    = {.kind = "file-bound", .find = find, .find_in_totals = find};
