/*
 * What differs between PMLs. Each is a file of this folder that defines one table, named
 * ompi_hook_timed_NAME, and has a line in Makefile.am. The wrappers of MPI's calls know only
 * what all PMLs share: mca_pml, ompi_request_t, ompi_message_t and the status.
 */
#ifndef OMPI_HOOK_TIMED_PML_H
#define OMPI_HOOK_TIMED_PML_H

#include "ompi_config.h"

#include "ompi/mca/hook/timed/hook_timed_call.h"
#include "ompi/message/message.h"
#include "ompi/request/request.h"

#pragma GCC visibility push(hidden)

/* A PML may give its requests this many different req_free functions. */
#define OMPI_HOOK_TIMED_FREE_KINDS 2

typedef struct {
    ompi_communicator_t *comm;
    int peer; /* A rank in `comm`, or a wildcard. */
    int tag;
} ompi_hook_timed_envelope_t;

/* The observer of what lies under a PML that uses no BTL. Every entry is optional. */
typedef struct {
    /*
     * The PMLs and MTLs are loaded and opened, and none has made its transports. This is called
     * for every table, whether or not its PML is among them.
     */
    void (*open)(void);
    /* Only for the chosen PML, which has not yet added any peer: as in the recorder's observers. */
    void (*describe)(timed_status_page_t *page);
    void (*attach)(void);
    void (*detach)(void);
    /*
     * Follows each open: once another PML is chosen, or else after detach. By then Open MPI may
     * have finalized the PML and unloaded it, and so it may before detach.
     */
    void (*close)(void);
} ompi_hook_timed_transports_t;

#define OMPI_HOOK_TIMED_TRANSPORTS_CALL(pml, entry, ...)                                           \
    (NULL == (pml)->transports || NULL == (pml)->transports->entry                                 \
         ? (void) 0                                                                                \
         : (pml)->transports->entry(__VA_ARGS__))

/* Every `request` is one of type OMPI_REQUEST_PML. What a PML does not show, it leaves NULL or 0.
 */
typedef struct {
    const char *name;
    /*
     * If false, nothing else is used, and the job's ranks are marked as unobserved. Every observed
     * PML but ob1 takes the entries of offload.h.
     */
    bool is_observed;
    const ompi_hook_timed_transports_t *transports;

    /* Called after mca_pml has been patched, and when the recorder stops. */
    void (*attach)(void);
    void (*detach)(void);

    /* Each communicator's entry is followed by this much zeroed state for the table's own use. */
    size_t comm_bytes;
    size_t member_bytes;
    /* Called after the PML has added a communicator, and before it deletes one. */
    void (*add_comm)(ompi_hook_timed_comm_t *comm);
    void (*del_comm)(ompi_hook_timed_comm_t *comm);

    /* An observed PML must have these four. The size and the direction are asked at each start. */
    ompi_hook_timed_envelope_t (*envelope_of)(const ompi_request_t *request);
    uint64_t (*bytes_of)(const ompi_request_t *request);
    bool (*is_send)(const ompi_request_t *request);
    /* Below OMPI_HOOK_TIMED_FREE_KINDS, and the same for requests with the same req_free. */
    int (*free_kind)(const ompi_request_t *request);
    /*
     * A nonblocking call has made or started a request. Any PML but ob1 is also told of each
     * persistent request that is made, by a call that has not begun.
     */
    void (*posted)(const ompi_hook_timed_call_t *call, ompi_request_t *request);
    /* The PML is about to get back a request whose req_free is ours. */
    void (*freeing)(ompi_request_t *request);
    /* Whether the PML has begun to complete it, and may have read its callback already. */
    bool (*is_completing)(const ompi_request_t *request);
    /* The sequence number of a send's message, or 0. */
    uint32_t (*seq_of)(const ompi_request_t *request);
    /* A local send of up to this size goes straight to its transport, and shares its instants. */
    uint64_t inline_bytes;

    /* Tells a communicator's probed messages apart, from the probe until the receive begins. */
    uint32_t (*message_id)(const ompi_message_t *message);
    /* Comes first, and adds to a matched probe's record what else is known of its message. */
    void (*probed)(timed_record_t *record, ompi_message_t *message,
                   const ompi_status_public_t *status);

    /* A receive has taken a member's message. Adds to its record which of them that was. */
    void (*take)(timed_record_t *record, ompi_hook_timed_comm_t *comm, int32_t rank);
    /*
     * Fills in the counts and tags of a member's TIMED_FACT_PAIRS. An observed PML must have it. It
     * returns false if they are not known, or would take more than `steps`, which it counts down.
     */
    bool (*count_pair)(ompi_hook_timed_comm_t *comm, int32_t rank, timed_fact_t *fact,
                       int32_t *steps);
    /* Shows the unexpected queue's depth on the page. Any thread may call it, at any level. */
    void (*sample_queue)(void);

    /* For a PML that sends through the BTLs: see opal_common_timed_read_header(). */
    bool (*read_header)(uint8_t tag, const void *header, size_t header_bytes,
                        opal_common_timed_fragment_t *fragment);
} ompi_hook_timed_pml_t;

/* Those that Makefile.am lists, and then NULL. */
extern const ompi_hook_timed_pml_t *const ompi_hook_timed_pmls[];

/* A copy of the chosen PML's table, as mca_pml is of its module. It is zeroed until the choice. */
extern ompi_hook_timed_pml_t ompi_hook_timed_pml;
extern bool ompi_hook_timed_pml_is_direct;

/* Calls an entry. The result is `otherwise` if the PML has none. */
#define OMPI_HOOK_TIMED_PML_CALL(entry, otherwise, ...)                                            \
    (NULL == ompi_hook_timed_pml.entry ? (otherwise) : ompi_hook_timed_pml.entry(__VA_ARGS__))

/*
 * The same for the entries that every message passes. The compiler cannot inline through a table,
 * so one PML's are called by name, as Open MPI's own direct calls are.
 */
#define OMPI_HOOK_TIMED_DIRECT(entry) ompi_hook_timed_ob1_##entry
#define OMPI_HOOK_TIMED_PML_HOT(entry, otherwise, ...)                                             \
    (OPAL_LIKELY(ompi_hook_timed_pml_is_direct)                                                    \
         ? OMPI_HOOK_TIMED_DIRECT(entry)(__VA_ARGS__)                                              \
         : OMPI_HOOK_TIMED_PML_CALL(entry, otherwise, __VA_ARGS__))

/* The same for the entries that it lacks. */
#define OMPI_HOOK_TIMED_PML_OTHERS(entry, otherwise, ...)                                          \
    (OPAL_LIKELY(ompi_hook_timed_pml_is_direct)                                                    \
         ? (otherwise)                                                                             \
         : OMPI_HOOK_TIMED_PML_CALL(entry, otherwise, __VA_ARGS__))

#define OMPI_HOOK_TIMED_DECLARE_HOT(entry)                                                         \
    __typeof__(*ompi_hook_timed_pml.entry) OMPI_HOOK_TIMED_DIRECT(entry)
OMPI_HOOK_TIMED_DECLARE_HOT(envelope_of);
OMPI_HOOK_TIMED_DECLARE_HOT(free_kind);
OMPI_HOOK_TIMED_DECLARE_HOT(posted);
OMPI_HOOK_TIMED_DECLARE_HOT(seq_of);
OMPI_HOOK_TIMED_DECLARE_HOT(take);
OMPI_HOOK_TIMED_DECLARE_HOT(read_header);

/* ob1 counts all sends itself. This comes before each that has a tag of MPI's own. */
void ompi_hook_timed_ob1_note_own_send(const ompi_hook_timed_call_t *call);

/* Adds a tag to those of a TIMED_FACT_PAIRS, unless it is there or has no room. */
static inline void ompi_hook_timed_list_tag(timed_fact_t *fact, int32_t tag)
{
    for (uint32_t *listed = fact->pairs.tags; listed < fact->pairs.tags + TIMED_PAIR_TAGS;
         listed++) {
        if (0 == *listed || (uint32_t) tag + 1 == *listed) {
            *listed = (uint32_t) tag + 1;
            return;
        }
    }
}

/* Changes a count and returns its new value. Relaxed, as no other memory depends on it. */
static inline uint32_t ompi_hook_timed_count(_Atomic uint32_t *count, int32_t change)
{
    if (OPAL_UNLIKELY(opal_common_timed.threaded)) {
        return atomic_fetch_add_explicit(count, change, memory_order_relaxed) + change;
    }
    uint32_t value = atomic_load_explicit(count, memory_order_relaxed) + change;
    atomic_store_explicit(count, value, memory_order_relaxed);
    return value;
}

/* Opens the transports' observer of every table. */
void ompi_hook_timed_pml_open(void);

/* Sets ompi_hook_timed_pml, and closes the others'. Open MPI must have selected its PML. */
void ompi_hook_timed_pml_choose(void);

/* Whether the user asked for timings, and so should be told what is missing. */
bool ompi_hook_timed_pml_is_expected(void);

/* Tells the user, once for the job, if the chosen PML is not observed. */
void ompi_hook_timed_pml_warn(void);

/* Closes those that are still open. */
void ompi_hook_timed_pml_close(void);

#pragma GCC visibility pop

#endif
