AM_CFLAGS += $(LTO_CFLAGS)

noinst_LTLIBRARIES = libtimed_common.la
libtimed_common_la_SOURCES = \
    block.c block.h \
    call_names.h \
    clock.c clock.h \
    codec.c codec.h \
    columns.c columns.h \
    fate.c fate.h \
    join/calls.c join/calls.h \
    join/comm_names.c join/comm_names.h \
    join/fragments.c join/fragments.h \
    join/message.h \
    join/message_calls.c \
    join/message_fragments.c \
    join/messages.c join/messages.h \
    join/open_messages.c join/open_messages.h \
    join/order.c join/order.h join/order_receives.c join/order_state.h \
    join/queue.c join/queue.h \
    join/receives.c join/receives.h \
    join/rndv_tokens.c join/rndv_tokens.h \
    map.c map.h \
    names.c \
    path.c path.h path_in.c \
    ports.c ports.h \
    procfs.c procfs.h \
    rail.c rail.h \
    record.h \
    recording.c recording.h \
    restart.c restart.h \
    ring.c ring.h \
    ring_file.c ring_file.h \
    ring_samples.c \
    room.c room.h \
    sample.h \
    sample_sums.c sample_sums.h \
    sighting.h \
    site_table.c site_table.h \
    status.c status.h \
    tally.h \
    totals.c totals.h \
    tree.c tree.h \
    wait.c wait.h

## A file that leaves the list must leave the archive too.
EXTRA_libtimed_common_la_DEPENDENCIES = Makefile

include_HEADERS = timed_rows.h
