AM_CFLAGS += $(LTO_CFLAGS)

noinst_LTLIBRARIES = libtimed_common.la
libtimed_common_la_SOURCES = \
    block.c block.h \
    call_names.h \
    clock.c clock.h \
    codec.c codec.h \
    columns.c columns.h \
    join/calls.c join/calls.h \
    join/comm_names.c join/comm_names.h \
    join/fragments.c join/fragments.h \
    join/queue.c join/queue.h \
    join/rndv_tokens.c join/rndv_tokens.h \
    map.c map.h \
    names.c \
    path.c path.h path_in.c \
    ports.c ports.h \
    rail.c rail.h \
    record.h \
    recording.c recording.h \
    restart.c restart.h \
    ring.c ring.h \
    ring_file.c ring_file.h \
    room.c room.h \
    sighting.h \
    status.c status.h \
    tally.h \
    tree.c tree.h

## A file that leaves the list must leave the archive too.
EXTRA_libtimed_common_la_DEPENDENCIES = Makefile

include_HEADERS = timed_rows.h
