AM_CFLAGS += $(LTO_CFLAGS)

noinst_LTLIBRARIES = libtimed_common.la
libtimed_common_la_SOURCES = \
    call_names.h \
    calls.c calls.h \
    clock.c clock.h \
    comm_names.c comm_names.h \
    fragments.c fragments.h \
    links.c links.h \
    map.c map.h \
    names.c \
    parse.c parse.h \
    queue.c queue.h \
    rail.c rail.h \
    reach.c reach.h \
    record.h \
    recording.c recording.h \
    ring.c ring.h \
    ring_file.c ring_file.h \
    room.c room.h \
    status.c status.h \
    stream.h \
    tree.c tree.h

include_HEADERS = timed_rows.h
