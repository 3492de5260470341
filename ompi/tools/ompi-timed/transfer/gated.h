/* What the commands that use a gate have in common. */
#ifndef GATED_H
#define GATED_H

#include "../source.h"
#include "tally.h"

#include <signal.h>

typedef struct {
    const char *dir;
    const char *rail; /* NULL if none was named. */
    uint64_t min_rate;
} gated_t;

enum {
    OPTION_GATED_DIR = 0x200,
    OPTION_GATED_RAIL,
    OPTION_GATED_MIN_RATE,
};

// clang-format off
#define GATE_OPTIONS                                                                               \
    {"dir", required_argument, NULL, OPTION_GATED_DIR},                                            \
    {"rail", required_argument, NULL, OPTION_GATED_RAIL}
#define PACE_OPTIONS GATE_OPTIONS, {"min-rate", required_argument, NULL, OPTION_GATED_MIN_RATE}
// clang-format on

#define MIN_RATE_HELP                                                                              \
    "  --min-rate RATE  move this much even if it delays MPI, such as 5M or 40Mbit (a second)\n"

/* Returns false if the option is not one of those above. */
bool gated_take_option(gated_t *gated, int option, char *value);

/* These say why they cannot, and exit. */
timed_gate_t *gated_open_gate(const gated_t *gated);
timed_pace_t *gated_open_pace(const gated_t *gated, int fd);

/* Says, once each, why a transfer stands still or is slow, and that others load its rail. */
void gated_explain(tally_t *tally, const timed_pace_status_t *status);

/* Says so if the rail carries heavy traffic that nothing explains, and returns whether it did. */
bool gated_mention_foreign(const char *rail, const timed_gate_view_t *view, uint64_t link_rate);

/* After gated_catch_signals(), the signal that has asked the command to end, or 0. */
extern volatile sig_atomic_t gated_signal;
void gated_catch_signals(void);

/* Dies of that signal, if there was one, as a shell expects. Else it returns `status`. */
int gated_finish(int status);

#endif
