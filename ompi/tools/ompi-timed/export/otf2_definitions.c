/* The global definitions of an OTF2 archive. Readers want each before anything refers to it. */
#include "../escape.h"
#include "../tool.h"
#include "otf2.h"

#include <stdlib.h>
#include <sys/param.h>

typedef struct {
    const otf2_t *otf2;
    OTF2_GlobalDefWriter *writer;
    names_t strings;
} definitions_t;

/* OTF2's tools print strings as they are, so a control character must not get into one. */
static OTF2_StringRef string(definitions_t *definitions, const char *text)
{
    const uint32_t known = definitions->strings.count;
    const uint32_t ref = names_number(&definitions->strings, text);

    if (ref == known) {
        char *safe = escape_for_terminal(text);
        otf2_check(OTF2_GlobalDefWriter_WriteString(definitions->writer, ref, safe));
        free(safe);
    }
    return ref;
}

/* The same, and it frees the text. */
static OTF2_StringRef made_string(definitions_t *definitions, char *text)
{
    const OTF2_StringRef ref = string(definitions, text);
    free(text);
    return ref;
}

static void define_attributes(definitions_t *definitions)
{
    static const char *const attributes[][2] = {
        [ATTRIBUTE_SEQUENCE] = {"sequence", "The last part of the message's name in the tables"},
        [ATTRIBUTE_TO_WIRE] = {"to_wire_ns", "From the send until its last byte left"},
        [ATTRIBUTE_COUNT] = {"count", "The tests or probes for which this call stands"},
        [ATTRIBUTE_UNRETURNED] = {"unreturned", "The call had not returned when the trace ends"},
        [ATTRIBUTE_API] = {"api", "The MPI function that the program called"},
        [ATTRIBUTE_FUNCTION] = {"function", "The function that called it"},
        [ATTRIBUTE_SITE] = {"site", "Where it did: FILE:LINE, or MODULE+0xOFFSET"},
    };
    for (size_t i = 0; i < sizeof(attributes) / sizeof(attributes[0]); i++) {
        otf2_check(OTF2_GlobalDefWriter_WriteAttribute(
            definitions->writer, i, string(definitions, attributes[i][0]),
            string(definitions, attributes[i][1]),
            i >= ATTRIBUTE_API ? OTF2_TYPE_STRING : OTF2_TYPE_UINT64));
    }
}

static void define_node(definitions_t *definitions, OTF2_SystemTreeNodeRef ref, const char *name)
{
    const bool root = 0 == ref;

    otf2_check(OTF2_GlobalDefWriter_WriteSystemTreeNode(
        definitions->writer, ref, string(definitions, name),
        string(definitions, root ? "machine" : "node"),
        root ? OTF2_UNDEFINED_SYSTEM_TREE_NODE : 0));
    otf2_check(OTF2_GlobalDefWriter_WriteSystemTreeNodeDomain(
        definitions->writer, ref,
        root ? OTF2_SYSTEM_TREE_DOMAIN_MACHINE : OTF2_SYSTEM_TREE_DOMAIN_SHARED_MEMORY));
}

static void define_property(definitions_t *definitions, int32_t rank, const char *name,
                            const char *value)
{
    otf2_check(OTF2_GlobalDefWriter_WriteLocationGroupProperty(
        definitions->writer, rank, string(definitions, name), OTF2_TYPE_STRING,
        (OTF2_AttributeValue){.stringRef = string(definitions, value)}));
}

/* ViTE aborts if a location has the name of its group, so each has a `part` of its own. */
static OTF2_StringRef name_of_rank(definitions_t *definitions, int32_t rank, const char *part)
{
    char *caveat = trace_rank_caveat(definitions->otf2->trace, rank);
    char *name = NULL == caveat ? text_of("rank %d%s", rank, part)
                                : text_of("rank %d%s (%s)", rank, part, caveat);

    free(caveat);
    return made_string(definitions, name);
}

/* The job is the root, its hosts are the nodes, and each rank is a group of locations. */
static void define_system(definitions_t *definitions)
{
    const otf2_t *otf2 = definitions->otf2;
    const timed_trace_t *trace = otf2->trace;
    char *job = text_of("job %s", timed_reader_job(trace->reader)->id);
    names_t hosts = {0};

    define_node(definitions, 0, job);
    for (int32_t rank = 0; rank < trace->rank_count; rank++) {
        const timed_rank_t *row = trace->ranks[rank];
        const char *host = NULL == row ? "unknown hosts" : row->host;
        const uint32_t known = hosts.count;
        const OTF2_SystemTreeNodeRef node = 1 + names_number(&hosts, host);
        if (hosts.count > known) {
            define_node(definitions, node, host);
        }
        otf2_check(OTF2_GlobalDefWriter_WriteLocationGroup(
            definitions->writer, rank, name_of_rank(definitions, rank, ""),
            OTF2_LOCATION_GROUP_TYPE_PROCESS, node, OTF2_UNDEFINED_LOCATION_GROUP));
        if (NULL != row) {
            define_property(definitions, rank, "cpus", row->cpus);
            define_property(definitions, rank, "rails", row->rails);
        }
    }
    for (size_t i = 0; i < otf2->location_count; i++) {
        const otf2_location_t *location = &otf2->locations[i];
        const int32_t rank = (int32_t) location->ref;
        const int lane = location->ref >> 32;
        otf2_check(OTF2_GlobalDefWriter_WriteLocation(
            definitions->writer, location->ref,
            0 == lane ? name_of_rank(definitions, rank, " calls")
                      : made_string(definitions, text_of("rank %d calls %d", rank, lane + 1)),
            OTF2_LOCATION_TYPE_CPU_THREAD, location->events, rank));
    }
    names_clear(&hosts);
    free(job);
}

static void define_regions(definitions_t *definitions)
{
    const otf2_t *otf2 = definitions->otf2;

    for (uint32_t i = 0; i < otf2->region_names.count; i++) {
        const OTF2_StringRef name = string(definitions, names_text(&otf2->region_names, i));
        otf2_check(OTF2_GlobalDefWriter_WriteRegion(
            definitions->writer, i, name, name, string(definitions, ""), otf2->region_roles[i],
            OTF2_PARADIGM_MPI, OTF2_REGION_FLAG_NONE, string(definitions, "MPI"), 0, 0));
    }
}

/* Group 0 maps world ranks to locations, and each communicator's group follows in its order. */
static void define_communicators(definitions_t *definitions)
{
    const otf2_t *otf2 = definitions->otf2;
    const uint32_t ranks = otf2->trace->rank_count;
    const uint32_t initial_ranks
        = MIN((uint32_t) timed_reader_job(otf2->trace->reader)->initial_ranks, ranks);
    uint64_t *world = must(calloc(ranks, sizeof(*world)));

    for (uint32_t rank = 0; rank < ranks; rank++) {
        world[rank] = rank;
    }
    otf2_check(OTF2_GlobalDefWriter_WriteGroup(definitions->writer, 0, string(definitions, "MPI"),
                                               OTF2_GROUP_TYPE_COMM_LOCATIONS, OTF2_PARADIGM_MPI,
                                               OTF2_GROUP_FLAG_NONE, ranks, world));
    for (uint32_t i = 0; i < otf2->comm_ids.count; i++) {
        const otf2_comm_t *comm = &otf2->comms[i];
        const bool all = TIMED_COMM_WORLD == comm->id;
        const bool self = TIMED_COMM_SELF == comm->id;
        const OTF2_StringRef name = string(definitions, otf2->trace->texts[comm->name]);

        /* The tables know only world ranks, which GLOBAL_MEMBERS lets the events use. */
        otf2_check(OTF2_GlobalDefWriter_WriteGroup(
            definitions->writer, i + 1, name,
            self ? OTF2_GROUP_TYPE_COMM_SELF : OTF2_GROUP_TYPE_COMM_GROUP, OTF2_PARADIGM_MPI,
            all || self ? OTF2_GROUP_FLAG_NONE : OTF2_GROUP_FLAG_GLOBAL_MEMBERS,
            all    ? initial_ranks
            : self ? 0
                   : comm->member_count,
            all ? world : comm->members));
        otf2_check(OTF2_GlobalDefWriter_WriteComm(definitions->writer, i, name, i + 1,
                                                  OTF2_UNDEFINED_COMM, OTF2_COMM_FLAG_NONE));
    }
    free(world);
}

void otf2_write_definitions(otf2_t *otf2)
{
    const timed_trace_t *trace = otf2->trace;
    definitions_t definitions
        = {.otf2 = otf2, .writer = otf2_must(OTF2_Archive_GetGlobalDefWriter(otf2->archive))};

    /* A tick is a nanosecond since the epoch, as in the tables. */
    otf2_check(OTF2_GlobalDefWriter_WriteClockProperties(
        definitions.writer, 1000000000, trace->first_ns, trace->last_ns - trace->first_ns + 1,
        trace->first_ns));
    for (uint32_t i = 0; i < trace->text_count; i++) {
        string(&definitions, trace->texts[i]);
    }
    otf2_check(OTF2_GlobalDefWriter_WriteParadigm(definitions.writer, OTF2_PARADIGM_MPI,
                                                  string(&definitions, "MPI"),
                                                  OTF2_PARADIGM_CLASS_PROCESS));
    define_attributes(&definitions);
    define_system(&definitions);
    define_regions(&definitions);
    define_communicators(&definitions);
    names_clear(&definitions.strings);
}
