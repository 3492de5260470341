/* An OTF2 archive, written with libotf2. */
#include "otf2.h"

#include "../escape.h"
#include "../target.h"
#include "../tool.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

void otf2_fail(void)
{
    target_fail("libotf2 failed and did not say why");
}

/* libotf2 reports a failed write only here when it closes a file, and then returns success. */
static OTF2_ErrorCode on_error(void *context, const char *file, uint64_t line, const char *function,
                               OTF2_ErrorCode code, const char *format, va_list arguments)
{
    (void) context;
    (void) file;
    (void) line;
    (void) function;
    (void) format;
    (void) arguments;
    if (OTF2_ERROR_ENOSPC == code || OTF2_ERROR_EDQUOT == code) {
        target_fail_with(ENOSPC);
    }
    if (code > OTF2_SUCCESS) {
        target_fail(OTF2_Error_GetDescription(code));
    }
    return code;
}

static OTF2_FlushType always_flush(void *context, OTF2_FileType type, OTF2_LocationRef location,
                                   void *writer, bool final)
{
    (void) context;
    (void) type;
    (void) location;
    (void) writer;
    (void) final;
    return OTF2_FLUSH;
}

/* A writer flushes when it is refused a chunk. Left alone, each would take 128 MiB first. */
static void *allocate_one_chunk(void *context, OTF2_FileType type, OTF2_LocationRef location,
                                void **chunk, uint64_t bytes)
{
    (void) context;
    (void) type;
    (void) location;
    return NULL != *chunk ? NULL : (*chunk = must(malloc(bytes)));
}

static void free_chunk(void *context, OTF2_FileType type, OTF2_LocationRef location, void **chunk,
                       bool final)
{
    (void) context;
    (void) type;
    (void) location;
    (void) final;
    free(*chunk);
    *chunk = NULL;
}

static OTF2_Archive *open_archive(const timed_trace_t *trace)
{
    static const OTF2_FlushCallbacks flushing = {.otf2_pre_flush = always_flush};
    static const OTF2_MemoryCallbacks memory = {allocate_one_chunk, free_chunk};
    /* A group must fit in one chunk, at up to 9 bytes a member. */
    const uint64_t definition_bytes = OTF2_CHUNK_SIZE_MIN + 9 * (uint64_t) trace->rank_count;

    OTF2_Error_RegisterCallback(on_error, NULL);
    OTF2_Archive *archive = otf2_must(OTF2_Archive_Open(
        target_open_directory(), TARGET_ARCHIVE, OTF2_FILEMODE_WRITE, OTF2_CHUNK_SIZE_MIN,
        definition_bytes, OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE));
    otf2_check(OTF2_Archive_SetFlushCallbacks(archive, &flushing, NULL));
    otf2_check(OTF2_Archive_SetMemoryCallbacks(archive, &memory, NULL));
    otf2_check(OTF2_Archive_SetSerialCollectiveCallbacks(archive));
    otf2_check(OTF2_Archive_SetCreator(archive, "ompi-timed " TIMED_VERSION));
    return archive;
}

static void set_count(OTF2_Archive *archive, const char *name, uint64_t count)
{
    char *text = text_of("%" PRIu64, count);
    otf2_check(OTF2_Archive_SetProperty(archive, name, text, true));
    free(text);
}

static void describe(const otf2_t *otf2)
{
    const timed_trace_t *trace = otf2->trace;
    const timed_job_t *job = timed_reader_job(trace->reader);
    char *caveat = trace_caveat(trace);
    char *text = text_of("%s, job %s%s%s", job->program, job->id, NULL == caveat ? "" : ": ",
                         NULL == caveat ? "" : caveat);
    char *safe = escape_for_terminal(text);

    otf2_check(OTF2_Archive_SetDescription(otf2->archive, safe));
    set_count(otf2->archive, "TIMED::LOST_RECORDS", timed_reader_lost(trace->reader));
    set_count(otf2->archive, "TIMED::MESSAGES_LEFT_OUT", trace->unmatched);
    free(safe);
    free(text);
    free(caveat);
}

/* They are empty, but readers expect one for each location. */
static void write_local_definitions(const otf2_t *otf2)
{
    otf2_check(OTF2_Archive_OpenDefFiles(otf2->archive));
    for (size_t i = 0; i < otf2->location_count; i++) {
        target_heed_signals();
        OTF2_DefWriter *writer
            = otf2_must(OTF2_Archive_GetDefWriter(otf2->archive, otf2->locations[i].ref));
        otf2_check(OTF2_Archive_CloseDefWriter(otf2->archive, writer));
    }
    otf2_check(OTF2_Archive_CloseDefFiles(otf2->archive));
}

void otf2_write(timed_trace_t *trace)
{
    otf2_t otf2 = {.trace = trace, .archive = open_archive(trace)};

    describe(&otf2);
    otf2_check(OTF2_Archive_OpenEvtFiles(otf2.archive));
    for (int32_t rank = 0; rank < trace->rank_count; rank++) {
        otf2_write_events(&otf2, rank);
    }
    otf2_check(OTF2_Archive_CloseEvtFiles(otf2.archive));
    write_local_definitions(&otf2);
    otf2_write_definitions(&otf2);
    otf2_check(OTF2_Archive_Close(otf2.archive));

    for (uint32_t i = 0; i < otf2.comm_ids.count; i++) {
        free(otf2.comms[i].members);
    }
    free(otf2.comms);
    names_clear(&otf2.comm_ids);
    free(otf2.region_roles);
    names_clear(&otf2.region_names);
    free(otf2.locations);
}
