noinst_LTLIBRARIES = libtimed_common.la
libtimed_common_la_SOURCES =
