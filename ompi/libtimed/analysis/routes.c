/* Sums a rank's routes by rail, and says which rails are distant. */
#include <string.h>
#include <sys/param.h>
#include <timed.h>

/* A distant rail costs nothing that matters below this many bytes, or this part of all. */
#define DISTANT_BYTES (1 << 20)
#define DISTANT_PART 10

static void add_route(timed_route_info_t *sum, const timed_route_info_t *route)
{
    for (int class_ = TIMED_CLASS_CONTROL; class_ <= TIMED_CLASS_DATA; class_++) {
        sum->sent_fragments[class_] += route->sent_fragments[class_];
        sum->sent_bytes[class_] += route->sent_bytes[class_];
        sum->received_fragments[class_] += route->received_fragments[class_];
        sum->received_bytes[class_] += route->received_bytes[class_];
    }
    sum->network |= route->network;
    sum->stamped |= route->stamped;
    sum->distant |= route->distant;
    sum->completed += route->completed;
    sum->failed += route->failed;
    sum->waiting_bytes += route->waiting_bytes;
    sum->last_use_ns = MAX(sum->last_use_ns, route->last_use_ns);
    sum->last_wire_ns = MAX(sum->last_wire_ns, route->last_wire_ns);
}

size_t timed_reader_rails(timed_reader_t *reader, size_t rank_index,
                          timed_route_info_t rails[TIMED_MAX_RAILS])
{
    const timed_route_info_t *route;
    uint64_t network_bytes = 0;
    size_t count = 0;

    for (size_t i = 0;
         i < TIMED_MAX_RAILS && NULL != (route = timed_reader_route(reader, rank_index, i)); i++) {
        size_t place = 0;
        while (place < count && 0 != strcmp(route->rail, rails[place].rail)) {
            place++;
        }
        if (place < count) {
            add_route(&rails[place], route);
        } else {
            rails[count++] = *route;
        }
        network_bytes += route->network ? route->sent_bytes[TIMED_CLASS_DATA] : 0;
    }
    for (timed_route_info_t *rail = rails; rail < rails + count; rail++) {
        const uint64_t bytes = rail->sent_bytes[TIMED_CLASS_DATA];
        rail->distant &= rail->network && '\0' != *rail->rail && bytes >= DISTANT_BYTES
                         && bytes > network_bytes / DISTANT_PART;
    }
    return count;
}
