SUBDIRS = examples

completiondir = $(datadir)/bash-completion/completions
completion_DATA = completion/ompi-timed

moduledir = $(datadir)/modulefiles/ompi-timed
module_DATA = $(VERSION)
CLEANFILES = $(module_DATA)

# A module's file is named after its version.
$(module_DATA): modules/ompi-timed.in $(top_builddir)/config.status
	$(AM_V_GEN)sed $(foreach name,VERSION bindir libdir mandir componentdir,-e 's|@$(name)@|$($(name))|') \
	    $< >$@

EXTRA_DIST = bench check-layers check-packages common.bash completion conda conda-forge debian \
    debian13 demo easybuild layers modules packages prometheus slurm spack

# In EXTRA_DIST, make would take this script for its own target of that name.
dist-hook:
	cp -p $(srcdir)/check $(distdir)
