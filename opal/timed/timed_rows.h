/**
 * @file
 * The rows that one rank's records make. timed.h includes this file.
 *
 * An instant is in nanoseconds since the Unix epoch, and 0 if it was not observed. The library
 * owns every row, and later releases add fields only at the end of a structure.
 */
#ifndef TIMED_ROWS_H
#define TIMED_ROWS_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Marks the functions that libtimed exports. */
#define TIMED_API __attribute__((visibility("default")))

/**
 * A rank that is not known. Values below it only tell apart processes outside the job and all that
 * it spawned, and are not for showing.
 */
#define TIMED_NO_RANK (-1)

/** The ids of the two predefined communicators. A spawned job's world has an id like any other. */
#define TIMED_COMM_WORLD 1
#define TIMED_COMM_SELF 2

/** What the BTL was asked to do. */
typedef enum {
    TIMED_OP_SEND,
    TIMED_OP_PUT,
    TIMED_OP_GET,
    TIMED_OP_ATOMIC,
    TIMED_OP_RECV,
} timed_op_t;

/** A fragment is data if it carries user bytes or a whole empty message. */
typedef enum {
    TIMED_CLASS_CONTROL,
    TIMED_CLASS_DATA,
} timed_class_t;

/** The protocol step. */
typedef enum {
    TIMED_KIND_OTHER,  /**< A tag that is not ob1's or Open MPI's emulated RDMA. */
    TIMED_KIND_MATCH,  /**< A whole eager message. */
    TIMED_KIND_RNDV,   /**< The start of a rendezvous. */
    TIMED_KIND_RGET,   /**< An offer to the receiver to get the message. */
    TIMED_KIND_ACK,    /**< The receiver asks for the rest, as frags. */
    TIMED_KIND_FRAG,   /**< A piece of a message. */
    TIMED_KIND_PUT,    /**< As control, the receiver asks for a put; as data, the put. */
    TIMED_KIND_FIN,    /**< A put or get is over. */
    TIMED_KIND_CID,    /**< Two ranks exchange a communicator's index. */
    TIMED_KIND_GET,    /**< A get. */
    TIMED_KIND_ATOMIC, /**< An atomic operation, native or emulated. */
    TIMED_KIND_RDMA,   /**< A request or reply of one-sided traffic emulated by sends. */
} timed_kind_t;

/** Where a wire instant comes from. */
typedef enum {
    TIMED_WIRE_NONE,   /**< There is no wire instant. */
    TIMED_WIRE_NIC,    /**< The hardware's stamp. */
    TIMED_WIRE_KERNEL, /**< The driver's stamp. */
    TIMED_WIRE_POSTED, /**< Accepted by a queue that shows nothing later. */
    TIMED_WIRE_BOUND,  /**< No later than this. */
    TIMED_WIRE_QUEUED, /**< It entered the device's queue then, and left no earlier. */
} timed_wire_source_t;

/** How a fragment ended. */
typedef enum {
    TIMED_STATUS_OK,
    TIMED_STATUS_FAILED,
    TIMED_STATUS_PENDING, /**< Not complete when the records end. */
    TIMED_STATUS_UNKNOWN, /**< Its completion may be among lost records. */
} timed_status_t;

/** Names a message alike at both of its ends. */
typedef struct {
    int32_t sender;
    int32_t receiver;
    uint32_t comm; /**< The communicator's id, or 0 if there is no message. */
    uint32_t
        seq; /**< Counts this sender's messages to this receiver on it, from 1. 0 if unknown. */
} timed_message_id_t;

/** A row of the fragments table. */
typedef struct {
    int32_t rank;
    int32_t peer;
    const char *btl;
    const char *rail;
    timed_op_t op;
    timed_class_t class_;
    timed_kind_t kind;
    timed_wire_source_t wire_source;
    timed_status_t status;
    uint64_t bytes;
    int64_t posted_ns;
    int64_t wire_ns;
    int64_t complete_ns;
    int64_t acked_ns;
    timed_message_id_t message;
    bool coalesced; /**< The BTL packed it with others into one transfer. */
} timed_fragment_t;

/** How a message's bytes moved. */
typedef enum {
    TIMED_PROTOCOL_UNKNOWN,
    TIMED_PROTOCOL_EAGER,
    TIMED_PROTOCOL_RNDV, /**< After a handshake, as sends. */
    TIMED_PROTOCOL_PUT,
    TIMED_PROTOCOL_GET,
    TIMED_PROTOCOL_SELF,
} timed_protocol_t;

/** A row of the messages table. */
typedef struct {
    timed_message_id_t message; /**< Has the sender and the receiver. */
    const char *comm;
    const char *call; /**< Empty if it was not observed. */
    const char *rail; /**< That of its first fragment; empty for a message to self. */
    int32_t tag;
    timed_protocol_t protocol;
    timed_wire_source_t wire_source;
    uint32_t fragments; /**< Those that both ends posted for it, control ones included. */
    uint64_t bytes;
    int64_t issued_ns;
    int64_t started_ns;
    int64_t wire_ns;
    int64_t complete_ns;
    int64_t arrived_ns;
    int64_t recv_posted_ns;
    int64_t delivered_ns;
    int unexpected;  /**< 1 if it arrived before its receive was called, 0 if not, -1 if unknown. */
    bool collective; /**< It is one of a collective's own messages. */
    bool network;    /**< Its first fragment left the host. */
    /**
     * Its PML shows no sequence number, so MPI's rule of order paired it with its receive. What
     * fragments would tell is known only where they name it, and `fragments` counts only those.
     */
    bool by_order;
    const char *api; /**< These three are the send's, as in timed_call_t. */
    const char *function;
    const char *site;
    const char *recv_site; /**< That of the call that asked for it. */
    uint16_t site_number;
    uint16_t recv_site_number;
    bool internal;      /**< MPI sent it to coordinate its own work, as in making a communicator. */
    int64_t resumed_ns; /**< After a handshake, the first fragment of the rest was posted. */
} timed_message_t;

/** What a message is for. */
typedef enum {
    TIMED_PURPOSE_UNKNOWN,    /**< Neither its send call nor its receive was observed. */
    TIMED_PURPOSE_DATA,       /**< A point-to-point message. */
    TIMED_PURPOSE_COLLECTIVE, /**< It carries a collective's data. */
    TIMED_PURPOSE_SYNC,       /**< It carries none: it is a barrier's, empty, or `internal`. */
} timed_purpose_t;

/** Thread-safe. */
TIMED_API timed_purpose_t timed_message_purpose(const timed_message_t *message);

/** What sort of thing a call does. */
typedef enum {
    TIMED_ROLE_OTHER,
    TIMED_ROLE_SEND,
    TIMED_ROLE_SEND_START, /**< Returns without waiting, as do the other _START roles. */
    TIMED_ROLE_RECV,
    TIMED_ROLE_RECV_START,
    TIMED_ROLE_PROBE, /**< A blocking one. */
    TIMED_ROLE_WAIT,
    TIMED_ROLE_TEST, /**< A test or a nonblocking probe. */
    TIMED_ROLE_COLLECTIVE,
    TIMED_ROLE_COLLECTIVE_START,
    TIMED_ROLE_ONE_SIDED, /**< A put, a get or an atomic operation. */
    TIMED_ROLE_WINDOW,    /**< Makes, frees or synchronises a window. */
    /** Makes or frees a communicator, also by spawning or connecting. */
    TIMED_ROLE_COMMUNICATOR,
    TIMED_ROLE_FILE,         /**< Reads or writes a file. */
    TIMED_ROLE_FILE_CONTROL, /**< Opens, closes, sizes, seeks in or synchronises one. */
    TIMED_ROLE_RUNTIME,      /**< Starts or ends MPI or a session, or asks the launcher. */
} timed_role_t;

/** A tag that is a wildcard, or that the call does not have. */
#define TIMED_NO_TAG (-1)

/** A row of the calls table. */
typedef struct {
    int32_t rank;
    int32_t peer;     /**< A collective's root. For a wait, that of its first open request. */
    const char *call; /**< A static string. */
    const char *comm; /**< Empty if it has none. */
    uint32_t comm_id; /**< As in timed_message_id_t. */
    int32_t tag;
    timed_role_t role;
    bool remote; /**< It may involve another host. */
    uint64_t bytes;
    int64_t begin_ns;
    int64_t end_ns;             /**< 0 if it had not returned when the records end. */
    uint64_t count;             /**< Above 1 for a spin of tests or probes. */
    int64_t inside_ns;          /**< The time inside MPI, which for a spin is less than its span. */
    timed_message_id_t message; /**< A send's. */
    /* These three are empty if they are not known, and last as long as the reader. */
    const char *api; /**< The function that the program called, of which `call` may be a part. */
    const char *function; /**< The caller. */
    const char *site;     /**< FILE:LINE, or MODULE+0xOFFSET without debug information. */
    uint16_t site_number; /**< The rank's own number for these three, or 0. */
    bool continues;       /**< It is a second or later part of one call of the program's. */
    int64_t longest_ns;   /**< The longest call of a spin, or 0 if that is not known. */
    /** With TIMED_ROLE_FILE, the part of inside_ns in which it exchanged data with other ranks. */
    int64_t exchange_ns;
    /** It waits for its communicator's other members. Most calls on files say so only while they
     * do. */
    bool collective;
    /** It is a part of the call in `api`, and whether it is the first is not known. */
    bool is_loose;
    bool
        found; /**< The last of these tests or probes succeeded. Release 0.1.0 did not record it. */
    /**
     * Only a sample of these tests or probes was timed. inside_ns is an estimate, longest_ns is of
     * the sample, and so is end_ns unless `found`.
     */
    bool estimated;
} timed_call_t;

/** What a column holds, and so which member of its cells is set. Later releases may add types. */
typedef enum {
    TIMED_COLUMN_TEXT,     /**< `text`, which is never "" unless the cell is empty. */
    TIMED_COLUMN_COUNT,    /**< `count`. */
    TIMED_COLUMN_BYTES,    /**< `count`. */
    TIMED_COLUMN_NUMBER,   /**< `number`, as do all that follow. */
    TIMED_COLUMN_RANK,     /**< Of MPI_COMM_WORLD. */
    TIMED_COLUMN_INSTANT,  /**< Nanoseconds since the Unix epoch. */
    TIMED_COLUMN_DURATION, /**< Nanoseconds. */
} timed_column_type_t;

/** A column of a table, as the commands and the ranks print it. */
typedef struct {
    const char *name;
    timed_column_type_t type;
    int width; /**< The characters that most cells need, or 0 if the name has room for them. */
} timed_column_t;

/** One value of a row. Cells come in arrays, so this structure never grows. */
typedef struct {
    union {
        const char *text;
        uint64_t count;
        int64_t number;
    };
    bool empty; /**< It was not observed, or does not apply. */
} timed_cell_t;

/** The size of a buffer that holds any message's name. */
#define TIMED_MESSAGE_NAME_MAX 48

/**
 * @name The words that the tables use
 * Each returns a static string, which is empty for a value that has no word. Thread-safe.
 * @{
 */
TIMED_API const char *timed_op_name(timed_op_t op);
TIMED_API const char *timed_class_name(timed_class_t class_);
TIMED_API const char *timed_kind_name(timed_kind_t kind);
TIMED_API const char *timed_wire_source_name(timed_wire_source_t source);
TIMED_API const char *timed_status_name(timed_status_t status);
TIMED_API const char *timed_protocol_name(timed_protocol_t protocol);
TIMED_API const char *timed_purpose_name(timed_purpose_t purpose);
/** @} */

/**
 * Writes SENDER:RECEIVER:COMM:SEQ, or nothing if there is no message or no number, or if an end is
 * outside the job. Thread-safe.
 * @return name
 */
TIMED_API char *timed_message_name(const timed_message_id_t *id, char name[TIMED_MESSAGE_NAME_MAX]);

#ifdef __cplusplus
}
#endif

#endif
