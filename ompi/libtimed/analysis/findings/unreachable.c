/* Bytes were sent, or a connection was tried, and nothing comes back. */
#include "../endings/endings.h"
#include "../evidence.h"

#include <errno.h>

#define FROM(failure) NUMBER((failure)->rank->row.rank), TEXT((failure)->rank->row.host)

static const char *reason_of(const timed_trouble_t *trouble)
{
    switch (trouble->error) {
    case ECONNREFUSED:
        return "it was refused";
    case EHOSTUNREACH:
    case ENETUNREACH:
        return "there is no route to it";
    case ETIMEDOUT:
        return "there was no answer";
    default:
        return 0 == trouble->closed_ns && 0 == trouble->error ? "there is no answer"
                                                              : "the attempt failed";
    }
}

static timed_sentence_t describe(const analysis_t *analysis, const failure_t *failure)
{
    const timed_trouble_t *trouble = &failure->trouble;
    const timed_figure_t when = MOMENT(analysis, failure->since_ns);

    if (failure->leads_back) {
        return SENTENCE("Rank {} on {} cannot reach {}: that address leads back to {}, which has "
                        "it on {}.",
                        FROM(failure), TEXT(failure->peer), TEXT(failure->rank->row.host),
                        TEXT(trouble->device));
    }
    if (TIMED_TROUBLE_UNCONNECTED == trouble->kind) {
        return SENTENCE("Rank {} on {} cannot reach {}, port {}: it tried at {}, and {}.",
                        FROM(failure), TEXT(failure->peer), NUMBER(trouble->port), when,
                        TEXT(reason_of(trouble)));
    }
    if (TIMED_TROUBLE_RESET == trouble->kind) {
        return SENTENCE("The connection of rank {} on {} ({}, {}) to {} was reset at {}.",
                        FROM(failure), TEXT(failure->here), TEXT(trouble->device),
                        TEXT(failure->peer), when);
    }
    return SENTENCE("Bytes from rank {} on {} ({}, {}) to {} have gone unacknowledged for {}{}.",
                    FROM(failure), TEXT(failure->here), TEXT(trouble->device), TEXT(failure->peer),
                    DURATION(failure->until_ns - failure->since_ns),
                    TEXT(0 != (trouble->flags & TIMED_TROUBLE_SMALL_PASS)
                             ? ", and small packets pass: check the MTU"
                         : 0 != (trouble->flags & TIMED_TROUBLE_SMALL_FAIL)
                             ? ", and a small packet had no answer either"
                             : ""));
}

static void explain_silence(draft_t *draft, const failure_t *failure)
{
    const timed_trouble_t *trouble = &failure->trouble;

    EVIDENCE(draft, "It began at {}. TCP has tried {}, and holds {}.",
             MOMENT(draft->analysis, failure->since_ns), COUNT(trouble->retransmits, "more time"),
             BYTES(trouble->owed_bytes));
    if (0 != (trouble->flags & TIMED_TROUBLE_SMALL_PASS)) {
        EVIDENCE(draft,
                 "An empty packet to the same address and port was answered, and after that one "
                 "with {} bytes was lost again.",
                 NUMBER(trouble->packet_bytes));
        timed_finding_advise(draft,
                             "Compare `ping -M do -s SIZE ADDRESS` for small and large sizes, "
                             "and the MTU of both hosts and of every switch, tunnel and "
                             "firewall between them. A lower one on the hosts is a way round.");
        timed_finding_advise(draft,
                             "If large pings pass, only this connection's path is broken: "
                             "look at a firewall's state, or at one link of a bond or trunk.");
    } else {
        timed_finding_advise(draft, "Try `ping ADDRESS` from that host. Look for a link that is "
                                    "down, a host that has failed, or a firewall's new rule.");
    }
}

static void explain_attempt(draft_t *draft, const failure_t *failure)
{
    const char *device = failure->trouble.device;
    const char *pml = failure->rank->row.pml;

    if ('\0' != *device) {
        EVIDENCE(draft,
                 0 == strcmp(pml, "ucx")
                     ? "If {} does not join the hosts, leave it out of UCX_NET_DEVICES."
                 : 0 == strcmp(pml, "cm")
                     ? "If {} does not join the hosts, name another in FI_TCP_IFACE."
                     : "If {} does not join the hosts, run with --mca btl_tcp_if_exclude lo,{}.",
                 TEXT(device), TEXT(device));
    }
    timed_finding_advise(
        draft, 0 == strcmp(pml, "ucx")
                   ? "Name the interfaces that join the hosts, as in `mpirun -x "
                     "UCX_NET_DEVICES=eth0`."
               : 0 == strcmp(pml, "cm")
                   ? "Name the interface that joins the hosts, as in `mpirun -x FI_TCP_IFACE=eth0`."
                   : "Exclude that interface with `btl_tcp_if_exclude`, or name those that join "
                     "the hosts in `btl_tcp_if_include`.");
    timed_finding_advise(
        draft, failure->leads_back ? "Docker and libvirt give every host a bridge with the same "
                                     "address, which MPI takes for a network between them."
                                   : "If it is the right interface, look for a firewall: the ranks "
                                     "must be able to connect to each other's ports.");
}

static void blame(draft_t *draft, const failure_t *failure)
{
    const host_t *host = (const host_t *) failure->rank->host;

    timed_finding_blame_host(draft, &host->pub);
    if (NULL != failure->peer_host) {
        timed_finding_blame_host(draft, failure->peer_host);
    }
    EACH_RAIL (rail, host) {
        if (0 == strcmp(rail->pub.name, failure->trouble.device)) {
            timed_finding_blame_rail(draft, &rail->pub);
        }
    }
}

static void find(analysis_t *analysis)
{
    const endings_t *endings = &analysis->endings;
    const failure_t *worst = endings->failures;
    bool lacks_room = false;

    if (TIMED_VERDICT_UNREACHABLE != analysis->pub.hang.verdict) {
        return;
    }
    draft_t draft = PROBLEM(analysis, endings->stood_ns, "");
    draft.pub.headline = describe(analysis, worst);
    timed_finding_blame_rank(&draft, (const rank_t *) worst->rank);
    blame(&draft, worst);
    if (TIMED_TROUBLE_SILENT == worst->trouble.kind) {
        explain_silence(&draft, worst);
    } else if (TIMED_TROUBLE_UNCONNECTED == worst->trouble.kind) {
        explain_attempt(&draft, worst);
    } else {
        EVIDENCE(&draft,
                 0 == analysis->pub.missing.absent.count
                     ? "No rank had died by then."
                     : "Not all ranks are seen here, and a peer's death would look the same.");
        timed_finding_advise(&draft, "Look for a firewall or NAT that has lost the connection's "
                                     "state or was reloaded then. MPI does not send the lost bytes "
                                     "again, so the job must be restarted.");
    }
    for (size_t i = 1; i < MIN(endings->failure_count, NAMED_FAILURES); i++) {
        const timed_sentence_t other = describe(analysis, &endings->failures[i]);
        timed_finding_add_evidence(&draft, &other);
        blame(&draft, &endings->failures[i]);
    }
    EACH_RANK (rank, analysis) {
        lacks_room |= NULL != rank->ending.fate && 0 != rank->ending.fate->lacks_room;
    }
    if (lacks_room || endings->failure_count > NAMED_FAILURES) {
        EVIDENCE(&draft, "More connections are in trouble than are named here.");
    }
    timed_evidence_of_standstill(&draft);
    timed_finding_submit(&draft);
}

const timed_finder_t timed_unreachable_finder
    = {.kind = "unreachable", .find = find, .weight = 1, .is_verdict = true};
