AM_CPPFLAGS += $(OMPI_CPPFLAGS)

noinst_LTLIBRARIES = libhook_timed.la
libhook_timed_la_SOURCES =
