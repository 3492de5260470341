/*
 * Drives the component's tcp half with made-up peers. The idle ones have their route in a page that
 * cannot be read, so whoever walks them all dies.
 *
 *   walks progress   one peer is connecting while the progress engine turns
 *   walks helper     the helper thread keeps its watch
 */
#include "opal_config.h"

#include "opal/mca/common/timed/common_timed_helper.h"
#include "opal/mca/common/timed/wire/socket.h"
#include "opal/mca/btl/timed/transport/tcp.h"
#include "opal/runtime/opal_progress.h"

#include <mpi.h>
#include <sys/mman.h>
#include <unistd.h>

#define PEERS 100

static timed_route_totals_t totals;
static mca_btl_timed_module_t module
    = {.route = {.totals = &totals, .stamps = 1 << TIMED_STAMP_KERNEL}};

/* To tcp, an endpoint of zeroes is connecting. */
static uint64_t endpoints[PEERS][512];

static bool add_peers(void)
{
    static const opal_common_timed_policy_t stock;
    opal_common_timed_route_t *idle
        = mmap(NULL, sizeof(*idle), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    bool added = MAP_FAILED != idle;

    opal_common_timed.params.rails = &stock;
    opal_common_timed.modules = &module;
    for (int rank = 0; added && rank < PEERS; rank++) {
        *idle = module.route;
        added = mca_btl_timed_peer_add(&module, 0 == rank ? &module.route : idle,
                                       (void *) endpoints[rank], rank);
    }
    return added && 0 == mprotect(idle, sizeof(*idle), PROT_NONE);
}

static bool follows_a_connection(void)
{
    mca_btl_timed_peer_t *peer = mca_btl_timed_peer_find((void *) endpoints[0]);

    mca_btl_timed_tcp_place(peer, opal_common_timed_thread(), &(timed_record_t){0});
    opal_progress();
    const bool waited = OPAL_COMMON_TIMED_SOCKET_CONNECTING == opal_common_timed_socket_state(peer);
    mca_btl_timed_tcp_written(peer, true);
    opal_progress();
    mca_btl_timed_tcp_close();
    return waited && OPAL_COMMON_TIMED_SOCKET_NONE == opal_common_timed_socket_state(peer);
}

static bool keeps_a_watch(void)
{
    static timed_status_page_t page;

    opal_common_timed.ring.page = &page;
    opal_common_timed_helper_start();
    opal_common_timed_helper_watch();
    while (OPAL_COMMON_TIMED_WATCH_IDLE != opal_common_timed.watch) {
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
