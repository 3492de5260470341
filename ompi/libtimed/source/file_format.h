/* What file_stream.c, which does all that the versions of a recording share, asks of each. */
#ifndef TIMED_FILE_FORMAT_H
#define TIMED_FILE_FORMAT_H

#include "opal/timed/recording.h"
#include "source/record_stream.h"

typedef struct timed_file timed_file_t;

/* What a look at a file finds. */
typedef struct {
    timed_recording_end_t end;
    int64_t waited_ns;
    uint64_t written;    /* The records that the rank is known to have written. */
    uint64_t next_index; /* That after the last one in the file. */
    uint64_t stored;     /* Those that are in the file. */
    bool is_truncated;
    bool is_sealed; /* As in recording.h. */
} timed_file_look_t;

/* The descriptor is open during these, but for `rewind`, and `read`, which acquires it. */
typedef struct {
    size_t state_bytes;

    /* Also passes any new page to timed_file_take_page(). Returns as timed_file_stream_open(). */
    int (*look)(timed_file_t *file, timed_file_look_t *look);

    /*
     * Gives up to `max` consecutive records from `next_index` on, or from where they resume after
     * a loss. Returns 0 if the last look showed no more, or they are not visible yet. The records
     * of restarts and sightings are outside that sequence, and the first commit word is then 0.
     */
    ssize_t (*read)(timed_file_t *file, timed_record_t *records, size_t max);

    /* It also frees whatever reading has allocated. */
    void (*rewind)(timed_file_t *file);

    /* These may be NULL. They are as in record_stream.h, and the last two set `next_index`. */
    bool (*read_sample)(timed_file_t *file, timed_sample_t *sample);
    void (*forget_samples)(timed_file_t *file); /* Frees what that has allocated. */
    void (*skip_to_time)(timed_file_t *file, int64_t time_ns, unsigned tables);
    void (*skip_by_sightings)(timed_file_t *file);
} timed_file_format_t;

struct timed_file {
    timed_stream_t base;
    const timed_file_format_t *format;
    void *state; /* The format's, zeroed at first. */
    int fd;      /* -1 while it is neither kept open nor in use. */
    bool keeps_open;
    bool has_page;
    bool last_look;
    bool is_written; /* At the latest look. */
    timed_file_look_t look;
    uint64_t next_index; /* That of the next record, if none was lost. */
};

extern const timed_file_format_t timed_file_version_1;
extern const timed_file_format_t timed_file_version_2;

/* Opens the descriptor if need be. Returns 0 or a negative errno value. */
int timed_file_acquire(timed_file_t *file);

/* Takes a page that need not be trustworthy. Returns 0 or -EBADMSG. */
int timed_file_take_page(timed_file_t *file, const timed_status_page_t *page);

#endif
