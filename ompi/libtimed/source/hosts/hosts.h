/*
 * A live job on other hosts as a source of streams. hosts.c starts the agents and asks them, and
 * answers.c takes in what they say. Nothing is read between two questions.
 */
#ifndef TIMED_HOSTS_H
#define TIMED_HOSTS_H

#include "source/hosts/channel.h"
#include "source/hosts/remote_stream.h"
#include "source/live.h"

typedef struct timed_hosts timed_hosts_t;

typedef struct {
    timed_channel_t channel;
    timed_hosts_t *hosts;
    size_t first_host; /* Its hosts are adjacent. */
    size_t host_count;
    int64_t started_ns; /* All instants here are on our CLOCK_MONOTONIC. */
    int64_t asked_ns;
} timed_launch_t;

typedef enum {
    TIMED_HOST_AWAITED, /* It has not greeted us. */
    TIMED_HOST_CONNECTED,
    TIMED_HOST_FAILED,
    TIMED_HOST_TWIN, /* Another name has led to it. */
} timed_host_state_t;

typedef struct timed_remote_host {
    char *name;
    timed_launch_t *launch;
    timed_host_state_t state;
    bool is_asked;       /* It owes an answer, */
    int64_t heard_ns;    /* ... and has been silent since then. */
    int64_t answered_ns; /* When the request that it last answered was sent. */
    bool is_current;     /* It answered the latest question. */
    bool has_clock;
    int64_t least_ahead_ns; /* Its CLOCK_MONOTONIC less ours lies between these. */
    int64_t most_ahead_ns;
    uint8_t *bytes; /* Those of frames that are not whole yet. */
    size_t held;
    timed_offered_job_t *jobs;
    size_t job_count;
    timed_remote_stream_t **streams;
    size_t stream_count;
    char problem[2 * TIMED_WORDS_BYTES];
} timed_remote_host_t;

struct timed_hosts {
    timed_remote_pool_t pool;
    timed_launch_t **launches;
    size_t launch_count;
    timed_remote_host_t **list;
    size_t count;
    timed_map_t by_name; /* Each of these two is by a hash. */
    timed_map_t by_identity;
    timed_map_t by_rank;
    int64_t connect_ns;
    timed_live_t *live; /* The directory and the job. */
    const atomic_bool *stopped;
    int64_t asked_ns;   /* When the latest question was put. */
    int64_t greeted_ns; /* The latest greeting. */
    bool is_over;
    timed_host_info_t info; /* What the caller was last given. */
    char text[TIMED_WORDS_BYTES];
};

timed_hosts_t *timed_hosts_new(timed_live_t *live, const atomic_bool *stopped);
void timed_hosts_free(timed_hosts_t *hosts);

/* As timed_reader_add_hosts(). */
int timed_hosts_add(timed_hosts_t *hosts, const char *const *names, size_t count,
                    const char *const *command);

typedef enum {
    TIMED_AWAIT_CONNECTED, /* Those that are connected, for a moment. */
    TIMED_AWAIT_MOST,      /* Also those that are being connected, while others still arrive. */
    TIMED_AWAIT_ALL,       /* Each, until it has been silent for `connect_ns`. */
} timed_await_t;

/* Puts a question of TIMED_WANTS_* to all hosts. The ranks of any that is late are then unseen. */
void timed_hosts_ask(timed_hosts_t *hosts, unsigned wants, timed_await_t await);

/* Lists the jobs of the latest TIMED_WANTS_JOBS, as timed_jobs_list() does. */
int timed_hosts_list_jobs(const timed_hosts_t *hosts, const char *name, timed_jobs_t **result);

/* Hands over the ranks that are new since the last call. Returns 0 or -ENOMEM. */
int timed_hosts_discover(timed_hosts_t *hosts, timed_stream_taker_t *take, void *context);

/* Ends the agents, and keeps what they have sent. */
void timed_hosts_hang_up(timed_hosts_t *hosts);

/* answers.c. The context is the launch. */
void timed_hosts_take_line(void *context, char *line, size_t length);

/* Gives up a host that has not failed yet. */
void timed_host_fail(timed_remote_host_t *host, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

static inline bool timed_host_is_open(const timed_remote_host_t *host)
{
    return host->state <= TIMED_HOST_CONNECTED;
}

static inline uint64_t timed_host_key(const char *text)
{
    return timed_hash_bytes(0, text, strlen(text));
}

#endif
