/* What the findings on links share: where a fault lies, and the words for that place. */
#ifndef TIMED_LINKS_FINDINGS_H
#define TIMED_LINKS_FINDINGS_H

#include "finding.h"
#include "links.h"

/* The links that one fault spoils. */
typedef struct {
    const link_t *worst;
    const fault_t *fault; /* That link's. */
    bool is_port;         /* Most links of one rail have it. */
    const char *words[6]; /* Together they name the place, as the subject of a sentence. */
} place_t;

/* A headline begins with PLACE_FORMAT, and its figures with these. */
#define PLACE_FORMAT "{}{}{}{}{}{}"
#define PLACE(place)                                                                               \
    TEXT((place)->words[0]), TEXT((place)->words[1]), TEXT((place)->words[2]),                     \
        TEXT((place)->words[3]), TEXT((place)->words[4]), TEXT((place)->words[5])

/*
 * Submits a problem for each place at which this kind of fault cost the run a significant time.
 * `describe` writes its headline, its first evidence and its advice.
 */
void timed_links_report(analysis_t *analysis, link_part_t part,
                        void (*describe)(draft_t *draft, const place_t *place));

/* What this part of all links' time cost the run. */
int64_t timed_links_cost_ns(const analysis_t *analysis, link_part_t part);

/* Whether the links' faults together cost the run a significant time. */
bool timed_links_are_faulty(const analysis_t *analysis);

#endif
