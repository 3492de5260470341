AM_CPPFLAGS += $(OMPI_CPPFLAGS)

component_LTLIBRARIES = mca_btl_timed.la
mca_btl_timed_la_SOURCES =

include $(top_srcdir)/config/component.am
