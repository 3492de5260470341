# The programs of mpi-sites.bats, built as users build theirs.
vpath %.c $(TIMED_SOURCE)/test/sites
vpath %.cc $(TIMED_SOURCE)/test/sites
vpath %.F90 $(TIMED_SOURCE)/test/sites

FLAGS = -O2 -g -Wall -Wextra -Werror
C = $(OMPI_BINDIR)/mpicc $(FLAGS) -D_GNU_SOURCE -o $@
SHARED = $(C) -shared -fPIC
HERE = -L. -Wl,-rpath,'$$ORIGIN'

c: lines.c liblibrary.so
	$(C) $< $(HERE) -llibrary
c-with-tool: lines.c tool.c liblibrary.so
	$(C) $(filter %.c,$^) $(HERE) -llibrary -no-pie
lib%.so: %.c
	$(SHARED) $<

# Open MPI's C++ bindings cast functions.
c++: lines.cc
	$(OMPI_BINDIR)/mpicxx $(FLAGS) -Wno-cast-function-type -o $@ $<

use-mpi use-mpi_f08: lines.F90
	mkdir -p $@.modules
	$(OMPI_BINDIR)/mpifort $(FLAGS) $(if $(findstring f08,$@),-DF08) -J$@.modules -o $@ $<
	rm -r $@.modules

stacks waits plugins: %: %.c
	$(C) $< -pthread -ldl
stacks-with-fp: stacks.c
	$(C) $< -pthread -ldl -O0 -no-pie
stacks-without-tables: stacks.c
	$(C) $< -pthread -ldl -fno-asynchronous-unwind-tables -fno-unwind-tables

# NAME.LINE.BUILD-ID.plugin
%.plugin: plugins.c
	$(SHARED) $< -DNAME=$(word 1,$(subst ., ,$*)) -DLINE=$(word 2,$(subst ., ,$*)) \
	    -Wl,--build-id=$(word 3,$(subst ., ,$*))
