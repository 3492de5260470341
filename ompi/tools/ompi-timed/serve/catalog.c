#include "catalog.h"

#include <math.h>
#include <stddef.h>

enum {
    RAILS = 16,
    CLASSES = 2,
    COMMS = 16,
    LINKS = 16,
};

static const double delays[MAX_BOUNDS]
    = {1e-6, 3e-6, 1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1, 3, INFINITY};
static const double gaps[MAX_BOUNDS] = {3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1, 10, INFINITY};
static const double sizes[MAX_BOUNDS] = {16,     64,     256,    0x1p10, 0x1p12, 0x1p14,  0x1p16,
                                         0x1p18, 0x1p20, 0x1p22, 0x1p24, 0x1p26, INFINITY};

#define GAUGE(text) .name = (text), .type = METRIC_GAUGE
#define COUNTER(text) .name = text "_total", .type = METRIC_COUNTER
#define HISTOGRAM(text, list) .name = (text), .type = METRIC_HISTOGRAM, .bounds = (list)
#define BY_RAIL .labels = {"rail"}, .limit = RAILS
#define BY_RAIL_AND_CLASS .labels = {"rail", "class"}, .limit = RAILS * CLASSES
#define BY_LINK .labels = {"peer_host", "rail"}, .limit = LINKS
#define BY_COMM .labels = {"comm"}, .limit = COMMS

/* clang-format off */
const family_t catalog[METRIC_COUNT] = {
    [HOST_BUILD_INFO] = {GAUGE("build_info"), .labels = {"version"},
        .help = "The release of ompi-timed."},
    [HOST_JOBS] = {GAUGE("running_jobs"),
        .help = "Jobs that are being read."},
    [HOST_JOBS_SEEN] = {COUNTER("jobs"),
        .help = "Jobs that have been found."},
    [HOST_READ_ERRORS] = {COUNTER("read_errors"),
        .help = "Times that a job or the directory of the rings became unreadable."},
    [HOST_OMITTED_JOBS] = {GAUGE("omitted_jobs"),
        .help = "Running jobs that have no series of their own because of --max-jobs."},
    [HOST_OMITTED_RANKS] = {GAUGE("omitted_ranks"),
        .help = "Ranks of running jobs that have no series of their own."},
    [HOST_RANKS] = {GAUGE("ranks"), .labels = {"state"},
        .help = "Ranks of running jobs. The traffic of unobserved and missing ones is not counted."},
    [HOST_RECORDS] = {COUNTER("records"),
        .help = "Records that ranks wrote."},
    [HOST_LOST_RECORDS] = {COUNTER("lost_records"),
        .help = "Records that were gone before they could be read."},
    [HOST_GIVEN_UP_ROWS] = {COUNTER("given_up_rows"), .labels = {"table"},
        .help = "Messages and fragments that were not followed to their end, as too many were open."},
    [HOST_SENT_BYTES] = {COUNTER("sent_bytes"), BY_RAIL_AND_CLASS,
        .help = "Bytes of sends, puts, gets and atomics, with MPI's headers."},
    [HOST_SENT_FRAGMENTS] = {COUNTER("sent_fragments"), BY_RAIL_AND_CLASS,
        .help = "Sends, puts, gets and atomics."},
    [HOST_RECEIVED_BYTES] = {COUNTER("received_bytes"), BY_RAIL_AND_CLASS,
        .help = "Bytes of arrived sends. The target of a put sees nothing."},
    [HOST_RECEIVED_FRAGMENTS] = {COUNTER("received_fragments"), BY_RAIL_AND_CLASS,
        .help = "Arrived sends."},
    [HOST_FAILED_FRAGMENTS] = {COUNTER("failed_fragments"), BY_RAIL,
        .help = "Fragments that their transport reported as failed."},
    [HOST_WAITING_BYTES] = {GAUGE("waiting_bytes"), BY_RAIL,
        .help = "Bytes that were posted and have not left the host."},
    [HOST_WIRE_DELAY] = {HISTOGRAM("wire_delay_seconds", delays), BY_RAIL,
        .help = "Time from posting a fragment until its last byte went to the device."},
    [HOST_MESSAGE_SIZE] = {HISTOGRAM("message_size_bytes", sizes), BY_RAIL,
        .help = "Payloads of sent messages."},
    [HOST_GAP] = {HISTOGRAM("gap_seconds", gaps), BY_RAIL,
        .help = "Spans in which a job neither used a rail nor waited on it."},
    [HOST_CALLS] = {COUNTER("calls"), .labels = {"call"},
        .help = "MPI calls that returned."},
    [HOST_CALL_TIME] = {COUNTER("call_seconds"), .labels = {"call"},
        .help = "Time in MPI of calls that returned."},

    [JOB_INFO] = {GAUGE("job_info"), .labels = {"program", "slurm_job"},
        .help = "What a job runs, and its Slurm JOB.STEP."},
    [JOB_START_TIME] = {GAUGE("job_start_time_seconds"),
        .help = "When the job started, since the Unix epoch."},
    [JOB_RUNNING] = {GAUGE("job_running"),
        .help = "1 until the job has ended and all of its records are counted, then 0."},
    [JOB_RANKS] = {GAUGE("job_ranks"), .labels = {"state"},
        .help = "The job's ranks. The traffic of unobserved and missing ones is not counted."},
    [JOB_LOST_RECORDS] = {COUNTER("job_lost_records"),
        .help = "The job's records that were gone before they could be read."},
    [JOB_GIVEN_UP_ROWS] = {COUNTER("job_given_up_rows"), .labels = {"table"},
        .help = "The job's messages and fragments that were not followed to their end."},
    [JOB_SENT_BYTES] = {COUNTER("job_sent_bytes"), BY_RAIL_AND_CLASS,
        .help = "Bytes of the job's sends, puts, gets and atomics, with MPI's headers."},
    [JOB_SENT_MESSAGES] = {COUNTER("job_sent_messages"), BY_COMM,
        .help = "Messages that the job's ranks sent."},
    [JOB_SENT_PAYLOAD] = {COUNTER("job_sent_payload_bytes"), BY_COMM,
        .help = "Payloads of the messages that the job's ranks sent."},
    [JOB_RECEIVED_MESSAGES] = {COUNTER("job_received_messages"), BY_COMM,
        .help = "Messages that were delivered to the job's ranks."},
    [JOB_RECEIVED_PAYLOAD] = {COUNTER("job_received_payload_bytes"), BY_COMM,
        .help = "Payloads of the messages that were delivered to the job's ranks."},
    [JOB_UNEXPECTED_MESSAGES] = {COUNTER("job_unexpected_messages"),
        .help = "Messages that arrived before their receive was called."},
    [JOB_LONGEST_WAIT] = {GAUGE("job_longest_wait_seconds"),
        .help = "Age of the job's oldest MPI call that has not returned."},
    [JOB_IDLE_TIME] = {COUNTER("job_idle_seconds"), BY_RAIL,
        .help = "Length of the job's gaps that have ended."},
    [JOB_PROMISED_GAP] = {GAUGE("job_promised_gap_seconds"), BY_RAIL,
        .help = "How much longer the job is expected to leave the rail free."},
    [JOB_CPU_WAIT] = {COUNTER("job_cpu_wait_seconds"),
        .help = "Time in which the job's ranks could run and had no core."},
    [JOB_LINK_SENT_BYTES] = {COUNTER("job_link_sent_bytes"), BY_LINK,
        .help = "Payload that the job's TCP connections sent to a host."},
    [JOB_LINK_SEGMENTS] = {COUNTER("job_link_segments"), BY_LINK,
        .help = "TCP segments with data that the job sent to a host."},
    [JOB_LINK_RETRANSMITS] = {COUNTER("job_link_retransmits"), BY_LINK,
        .help = "Those of the segments that were sent again."},
    [JOB_LINK_ROUND_TRIP] = {COUNTER("job_link_rtt_seconds"), BY_LINK,
        .help = "The sum of the segments' smoothed round trips."},
    [JOB_LINK_UNACKED] = {GAUGE("job_link_unacked_bytes"), BY_LINK,
        .help = "Bytes that were sent to a host and are not acknowledged."},
    [JOB_RAIL_FOREIGN_BYTES] = {COUNTER("job_rail_foreign_bytes"), BY_RAIL,
        .help = "Bytes that a rail carried, in both directions, and that were not the job's."},
    [JOB_RAIL_DROPS] = {COUNTER("job_rail_drops"), BY_RAIL,
        .help = "Packets that a rail's device or queue dropped while the job ran."},
    [JOB_RAIL_ERRORS] = {COUNTER("job_rail_errors"), BY_RAIL,
        .help = "Errors of a rail's device and RDMA ports while the job ran."},
    [JOB_RAIL_PORT_WAITS] = {COUNTER("job_rail_port_waits"), BY_RAIL,
        .help = "Ticks in which a rail's RDMA port had data and no credit to send it."},
    [JOB_RAIL_SPEED] = {GAUGE("job_rail_speed_bytes_per_second"), BY_RAIL,
        .help = "The speed that a rail claims."},

    [RANK_SENT_BYTES] = {COUNTER("rank_sent_bytes"),
        .help = "Bytes of the rank's sends, puts, gets and atomics, with MPI's headers."},
    [RANK_CALL_TIME] = {COUNTER("rank_call_seconds"),
        .help = "The rank's time in MPI."},
    [RANK_UNEXPECTED_QUEUE] = {GAUGE("rank_unexpected_queue_messages"),
        .help = "Messages that have arrived and wait for their receive to be called."},
    [RANK_WAIT] = {GAUGE("rank_wait_seconds"),
        .help = "Age of the rank's oldest MPI call that has not returned."},
    [RANK_CPU_WAIT] = {COUNTER("rank_cpu_wait_seconds"),
        .help = "Time in which the rank could run and had no core."},
    [RANK_THROTTLED] = {COUNTER("rank_cpu_throttled_seconds"),
        .help = "Time for which the rank's cgroup was held at its quota, summed over cores."},
};
/* clang-format on */
