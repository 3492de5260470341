dist_man_MANS =

EXTRA_DIST = $(wildcard $(srcdir)/*.md)
