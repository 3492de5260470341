/*
 * Point-to-point calls that write down what they did, with the wall clock read around each, in
 * the file witness.RANK. `check` holds the tables against it. A payload begins with a serial
 * number, so a receive knows which message it took whatever timed makes of it.
 */
#ifndef TEST_MESSAGES_WITNESS_H
#define TEST_MESSAGES_WITNESS_H

#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    SMALL = 24,       /* Eager on every transport. */
    MEDIUM = 70000,   /* Over every eager limit. */
    LARGE = 1200000,  /* Moved by put or get where there is one. */
    MPI_OWN_TAG = 999 /* For the messages that MPI sends with a tag of the application's. */
};

typedef enum {
    STANDARD,
    SYNCHRONOUS,
    BUFFERED,
    READY,
    MODES
} send_mode_t;
typedef enum {
    BLOCKING,
    NONBLOCKING,
    PERSISTENT,
    STYLES
} style_t;
typedef enum {
    EXPECTED,
    UNEXPECTED,
    EITHER
} arrival_t;

/* The label is the communicator's name, or begins with ~ if it has none. */
typedef struct {
    MPI_Comm mpi;
    char label[32];
} comm_t;

typedef struct {
    int64_t before_ns, after_ns;
} span_t;

/* One end of a message. A scene sets the first group of fields, of which 0 is the default. */
typedef struct {
    const comm_t *comm;
    int peer, tag;
    int64_t bytes;
    send_mode_t mode;
    style_t style;
    arrival_t arrival;
    MPI_Datatype type; /* One of these, over `extent` bytes, takes the place of plain bytes. */
    int64_t extent;
    MPI_Message matched;

    bool is_send;
    const char *call;
    int32_t serial;
    int32_t *buffer;
    MPI_Request request;
    span_t span;
} end_t;

extern comm_t world;
extern int rank;

/* Returns a communicator of all ranks. That of a session is named "session". */
MPI_Comm begin_mpi(bool in_session, bool with_threads);
void end_mpi(MPI_Comm everyone);

void witness_open(MPI_Comm everyone, const char *label);
void witness_scene(const char *name);
void witness_close(void);

void require(bool holds, const char *what);
int64_t now_ns(void);

/* Whether the tests force that PML. */
bool under(const char *pml);

/* For a receive that is open beside others. */
int any_source_or(int source);

/* Sleeps for much longer than the checker's tolerance, so that two calls cannot be confused. */
void linger(void);
void barrier(void);

/* A call that has just returned. A negative peer or size is not checked. */
void saw_call(const char *name, int64_t before_ns, int peer, int64_t bytes, int64_t count);

/* For calls such as MPI_Comm_split, which show as whatever MPI does inside them. */
void saw_opaque(int64_t before_ns);
#define OPAQUE(call)                                                                               \
    do {                                                                                           \
        linger();                                                                                  \
        int64_t opaque_ns = now_ns();                                                              \
        call;                                                                                      \
        saw_opaque(opaque_ns);                                                                     \
        linger();                                                                                  \
    } while (0)

/* These make the call. A persistent request is only made: start() starts it. */
void post_send(end_t *end);
void post_recv(end_t *end);
void start(end_t *ends, int count);
void exchange(end_t *out, end_t *in);

/* Waits for the request, if there is one. */
void finish(end_t *end);

/* Says that some other wait or test has just completed the request. */
void finished(end_t *end, const MPI_Status *status);

/* Frees the request. The buffer stays, as MPI may still use it. */
void abandon(end_t *end);

/* The whole of a blocking standard send, and of a blocking receive. */
void put(const comm_t *comm, int peer, int tag, int64_t bytes);
void take(const comm_t *comm, int peer, int tag, int64_t bytes, arrival_t arrival);

#endif
