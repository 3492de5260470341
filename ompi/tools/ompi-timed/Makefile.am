AM_CPPFLAGS += -I$(top_srcdir)/ompi/libtimed -I$(top_srcdir)/opal/timed $(OPTIONAL_CPPFLAGS) \
    $(JANSSON_CFLAGS) $(NCURSES_CFLAGS) $(OTF2_CFLAGS) $(LIBEVENT_CFLAGS) \
    -DTIMED_COMPONENT_DIR='"$(componentdir)"' \
    -DTIMED_OMPI_VERSION='"$(OMPI_VERSION)"' \
    -DTIMED_OMPI_BINDIR='"$(OMPI_BINDIR)"'
LDADD = $(top_builddir)/ompi/libtimed/libtimed.la \
    $(JANSSON_LIBS) $(NCURSES_LIBS) $(OTF2_LIBS) $(LIBEVENT_LIBS) -lm
# The tool finds its library under any prefix, and before anyone has run ldconfig.
AM_LDFLAGS = -Wl,--enable-new-dtags,-rpath,$(libdir)

bin_PROGRAMS =
