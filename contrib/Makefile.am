SUBDIRS = examples

EXTRA_DIST = check common.bash debian13 demo packages $(wildcard $(srcdir)/bench)
