AM_CFLAGS += $(LTO_CFLAGS)
AM_CPPFLAGS += -I$(top_srcdir)/ompi/libtimed -I$(top_srcdir)/opal/timed

lib_LTLIBRARIES = libtimed.la
libtimed_la_SOURCES = \
    clean.c \
    clocks/clocks.c clocks/clocks.h \
    clocks/link.c clocks/link.h \
    clocks/pairing.c \
    failure.c failure.h \
    file_stream.c file_stream.h \
    guard.c guard.h \
    jobs.c jobs.h \
    joins.c joins.h \
    live.c live.h \
    merge.h \
    outputs.c \
    reader.c reader.h \
    record_stream.h \
    recorded.c recorded.h \
    recording_dir.c recording_dir.h \
    ring_dir.c ring_dir.h \
    ring_stream.c ring_stream.h \
    save.c \
    track.c track.h \
    words.c
libtimed_la_LIBADD = libmessages.la $(top_builddir)/opal/timed/libtimed_common.la -lm
# nodelete: the SIGBUS handler must outlive a dlclose().
libtimed_la_LDFLAGS = -version-info 0:0:0 -no-undefined -pthread -Wl,-z,nodelete

include_HEADERS = timed.h

pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = timed.pc

include $(srcdir)/gate/Makefile.include
include $(srcdir)/pace/Makefile.include

# The unit tests link this too.
noinst_LTLIBRARIES += libmessages.la
libmessages_la_SOURCES = message.h messages.c messages.h receives.c receives.h
