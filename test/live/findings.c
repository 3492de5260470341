/*
 * Analyses a recording through timed.h alone.
 *
 *   findings RECORDING          prints each finding's kind, severity, cost and where its cause lies
 *   findings RECORDING starve   fails each new string or longer array in turn, and counts -ENOMEMs
 */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <timed.h>

static long countdown; /* The allocation that brings it to 0 fails. */

TIMED_API void *reallocarray(void *ptr, size_t nmemb, size_t size)
{
    return countdown > 0 && 0 == --countdown ? NULL : realloc(ptr, nmemb * size);
}

TIMED_API char *strdup(const char *s)
{
    char *copy = reallocarray(NULL, strlen(s) + 1, 1);
    return NULL == copy ? NULL : memcpy(copy, s, strlen(s) + 1);
}

static void print(const timed_finding_t *finding)
{
    (void) printf("%s %s %" PRId64 " ranks", finding->kind,
                  TIMED_SEVERITY_PROBLEM == finding->severity ? "problem" : "note",
                  finding->cost_ns);
    for (size_t i = 0; i < finding->rank_count; i++) {
        (void) printf(" %d", finding->ranks[i]);
    }
    (void) printf(" hosts");
    for (size_t i = 0; i < finding->host_count; i++) {
        (void) printf(" %s", finding->hosts[i]->name);
    }
    (void) printf(" rails");
    for (size_t i = 0; i < finding->rail_count; i++) {
        (void) printf(" %s", finding->rails[i]->name);
    }
    (void) printf("\n");
}

/* Returns the first error. */
static int analyse(const char *source, long failing)
{
    const timed_analysis_options_t options
        = {.parts = TIMED_ANALYSIS_ACTIVITY | TIMED_ANALYSIS_CAUSES, .until_ns = INT64_MAX};
    timed_reader_t *reader = timed_reader_new();
    timed_analysis_t *analysis = NULL;
    const timed_finding_t *findings = NULL;
    const timed_caveat_t *caveats;
    int rc = timed_reader_add_source(reader, source);

    for (timed_table_t table = TIMED_TABLE_RANKS; 0 == rc && table <= TIMED_TABLE_GAPS; table++) {
        rc = timed_reader_select(reader, table);
    }
    rc = 0 != rc ? rc : timed_reader_select(reader, TIMED_TABLE_LINKS);
    rc = 0 != rc ? rc : timed_reader_open(reader, 0);
    countdown = failing;
    rc = 0 != rc ? rc : timed_analysis_open(reader, &options, &analysis);
    for (rc = 0 == rc ? 1 : rc; rc > 0;) {
        rc = timed_analysis_next(analysis, NULL, 0);
    }
    rc = rc < 0 ? rc : timed_analysis_caveats(analysis, &caveats);
    rc = rc < 0 ? rc : timed_analysis_findings(analysis, &findings);
    for (int i = 0; 0 == failing && i < rc; i++) {
        print(&findings[i]);
    }
    timed_analysis_close(analysis);
    timed_reader_free(reader);
    return rc < 0 ? rc : 0;
}

int main(int argc, char **argv)
{
    long refused = 0;

    if (3 != argc) {
        return 2 == argc && 0 == analyse(argv[1], 0) ? EXIT_SUCCESS : EXIT_FAILURE;
    }
    for (long failing = 1; 0 == countdown; failing++) {
        const int rc = analyse(argv[1], failing);
        if (0 != rc && -ENOMEM != rc) {
            (void) printf("Allocation %ld gave error %d.\n", failing, rc);
            return EXIT_FAILURE;
        }
        refused += -ENOMEM == rc;
    }
    (void) printf("%ld\n", refused);
    return EXIT_SUCCESS;
}
