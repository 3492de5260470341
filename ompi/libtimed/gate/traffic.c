#include "gate/traffic.h"

#include "opal/timed/clock.h"

#define SPAN_NS (500 * TIMED_NS_PER_MS)

bool timed_traffic_is_due(const timed_traffic_t *traffic, int64_t now_ns)
{
    return now_ns - traffic->sampled_ns >= SPAN_NS;
}

void timed_traffic_sample(timed_traffic_t *traffic, const char *rail, uint64_t known_bytes,
                          int64_t now_ns)
{
    const bool is_whole = 0 != traffic->sampled_ns && known_bytes >= traffic->known_bytes;
    const uint64_t by_interface
        = timed_counter_advance(&traffic->interface_bytes, timed_interface_bytes(rail));
    const uint64_t by_port
        = timed_counter_advance(&traffic->port_bytes, timed_ports_read(&traffic->ports).bytes);
    /* On InfiniBand the port's counters include the interface's. */
    const uint64_t carried = by_port > by_interface ? by_port : by_interface;
    const uint64_t explained
        = timed_with_overhead(timed_counter_advance(&traffic->known_bytes, known_bytes));

    traffic->rates[1] = traffic->rates[0];
    traffic->rates[0] = 0;
    if (is_whole && carried > explained) {
        traffic->rates[0] = (uint64_t) ((double) (carried - explained) * (double) TIMED_NS_PER_S
                                        / (double) (now_ns - traffic->sampled_ns));
    }
    traffic->sampled_ns = now_ns;
}

void timed_traffic_audit(timed_traffic_t *traffic, const char *rail, uint64_t observed_bytes,
                         uint64_t accounted_bytes)
{
    const timed_record_port_t counters = timed_ports_read(&traffic->ports);
    const int64_t now_ns = timed_monotonic_ns();
    const bool is_first = 0 == traffic->rdma.audit.sampled_ns;
    const uint64_t observed = timed_counter_advance(&traffic->rdma.observed_bytes, observed_bytes);
    const uint64_t own = timed_counter_advance(&traffic->rdma.accounted_bytes, accounted_bytes);
    /* Of the caller's bytes, those that the interface has not carried may have gone by RDMA. */
    const uint64_t by_interface
        = timed_counter_advance(&traffic->rdma.interface_bytes, timed_interface_bytes(rail));
    const bool is_busy = timed_port_audit(
        &traffic->rdma.audit, &counters,
        is_first ? 0 : observed + (own > by_interface ? own - by_interface : 0), now_ns);

    if (is_busy) {
        atomic_store_explicit(&traffic->rdma.used_ns, now_ns, memory_order_relaxed);
    }
    /* Whoever sees the ports quiet again also sees when they were last used. */
    atomic_store_explicit(&traffic->rdma.state,
                          is_first  ? TIMED_PORTS_UNKNOWN
                          : is_busy ? TIMED_PORTS_BUSY
                                    : TIMED_PORTS_QUIET,
                          memory_order_release);
}
