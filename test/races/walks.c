/*
 * Drives the tcp transport with made-up peers. The idle ones have their route and their endpoint in
 * a page that cannot be read, and a state that makes a visitor read those, so whoever walks them
 * dies.
 *
 *   walks progress   one peer is connecting while the progress engine turns
 *   walks helper     the helper thread keeps its watch
 */
#include "opal_config.h"

#include "opal/mca/common/timed/common_timed_helper.h"
#include "opal/mca/common/timed/wire/socket.h"
#include "opal/mca/btl/timed/btl_timed_peer.h"
#include "opal/runtime/opal_progress.h"

#include <mpi.h>
#include <sys/mman.h>
#include <unistd.h>

#define PEERS 100

static timed_status_page_t page = {.route_count = 1, .routes[0].flags = TIMED_ROUTE_STAMPED};
static mca_btl_timed_module_t module
    = {.route = {.totals = &page.routes[0].totals, .stamps = 1 << TIMED_STAMP_KERNEL}};

/* To tcp, an endpoint of zeroes is connecting. */
static uint64_t endpoint[512];

/* tcp's state begins with the socket. */
static opal_common_timed_socket_t *socket_of(const void *its_endpoint)
{
    return (void *) mca_btl_timed_peer_find(its_endpoint)->state;
}

static bool add_peers(void)
{
    static const opal_common_timed_policy_t stock;
    opal_common_timed_route_t *idle
        = mmap(NULL, sizeof(*idle), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    bool added = MAP_FAILED != idle;

    opal_common_timed.params.rails = &stock;
    opal_common_timed.ring.page = &page;
    /* It names the library whose writev() is taken over, which must not be this program. */
    module.real.btl_send = (mca_btl_base_module_send_fn_t) (void (*)(void)) opal_progress;
    module.transport = mca_btl_timed_transport_for("tcp");
    added = added && mca_btl_timed_peer_add(&module, &module.route, (void *) endpoint, 0);
    for (int rank = 1; added && rank < PEERS; rank++) {
        void *unreadable = (uint64_t *) idle + rank;
        *idle = module.route;
        added = mca_btl_timed_peer_add(&module, idle, unreadable, rank);
        if (added) {
            socket_of(unreadable)->state = 0 == rank % 2 ? OPAL_COMMON_TIMED_SOCKET_CONNECTING
                                                         : OPAL_COMMON_TIMED_SOCKET_STAMPING;
        }
    }
    return added && 0 == mprotect(idle, sizeof(*idle), PROT_NONE);
}

static bool follows_a_connection(void)
{
    const mca_btl_timed_transport_t *tcp = mca_btl_timed_transport_for("tcp");
    mca_btl_timed_peer_t *peer = mca_btl_timed_peer_find((void *) endpoint);
    const opal_common_timed_socket_t *socket = socket_of(endpoint);

    tcp->sockets->post(peer, mca_btl_timed_thread(), &(timed_record_t){0});
    opal_progress();
    const bool waited
        = OPAL_COMMON_TIMED_SOCKET_CONNECTING == opal_common_timed_socket_state(socket);
    tcp->sockets->written(peer, true);
    opal_progress();
    tcp->stop();
    return waited && OPAL_COMMON_TIMED_SOCKET_NONE == opal_common_timed_socket_state(socket);
}

static bool keeps_a_watch(void)
{
    opal_common_timed_socket_t *socket = socket_of(endpoint);

    /* It owes a stamp, and the helper will find that it has been closed. */
    socket->fd = -1;
    socket->cookie = 1;
    socket->posted = 1;
    socket->state = OPAL_COMMON_TIMED_SOCKET_STAMPING;
    opal_common_timed_helper_start();
    opal_common_timed_socket_watch(socket);
    while (opal_common_timed_socket_is_due(socket)
           || OPAL_COMMON_TIMED_WATCH_IDLE != opal_common_timed.watch) {
        usleep(1000);
    }
    opal_common_timed_helper_stop();
    return true;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    const bool passed
        = 2 == argc && add_peers()
          && (0 == strcmp("helper", argv[1]) ? keeps_a_watch() : follows_a_connection());
    MPI_Finalize();
    return !passed;
}
