/* Takes in calls and messages, and holds each message until the calls around it have been seen. */
#ifndef REPORT_TRAFFIC_H
#define REPORT_TRAFFIC_H

#include "run.h"

void traffic_open(run_t *run);

void traffic_add_call(run_t *run, const timed_call_t *call);

void traffic_add_message(run_t *run, const timed_message_t *message);

/* After the last row. */
void traffic_finish(run_t *run);

void traffic_close(run_t *run);

#endif
