/* A rank's recording as a stream of records. */
#ifndef TIMED_FILE_STREAM_H
#define TIMED_FILE_STREAM_H

#include "source/record_stream.h"

/*
 * Unless it may `keep_open` a descriptor, it opens the file again for each read. Returns 0; -EAGAIN
 * for a file that is still empty; -EBADMSG; -EPROTONOSUPPORT; or an error of the system.
 */
int timed_file_stream_open(const char *path, bool keep_open, timed_stream_t **result);

#endif
