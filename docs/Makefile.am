dist_man_MANS = man/ompi-timed.1 man/timed.3 man/timed.5 man/btl_timed.7

EXTRA_DIST = $(wildcard $(srcdir)/*.md $(srcdir)/images)
