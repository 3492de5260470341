# The recipe for conda-build, in an unpacked tarball: see docs/install.md.
package:
  name: ompi-timed
  version: 0.2.0

source:
  - path: ../..
    folder: timed
  - url: https://www.open-mpi.org/software/ompi/v5.0/downloads/openmpi-5.0.7.tar.bz2
    sha256: 119f2009936a403334d0df3c0d74d5595a32d99497f9b1d41e90019fee2fc2dd
    folder: openmpi
  - git_url: https://github.com/troydhanson/uthash.git
    git_rev: v2.3.0
    folder: uthash

build:
  number: 0
  skip: true  # [not linux]
  script:
    - mkdir build && cd build
    - export CPPFLAGS="$CPPFLAGS -I$SRC_DIR/uthash/src"
    - ../timed/configure --prefix="$PREFIX" --with-ompi="$PREFIX" --with-ompi-source="$SRC_DIR/openmpi"
    - make -j"$CPU_COUNT" install

requirements:
  build:
    - {{ compiler('c') }}
    - {{ compiler('cxx') }}
    - make
    - perl
    - pkg-config
  host:
    - openmpi 5.0.7
    - elfutils
    - jansson
    - libevent
    - libfabric-devel
    - libhwloc
    - libpmix-devel
    - ucx
    - ncurses
    - zstd
  run:
    # The component fits one release.
    - openmpi 5.0.7
    - rsync

test:
  commands:
    - ompi_info --param btl timed --level 9 | grep btl_timed_record
    - ompi-timed --help

about:
  summary: An Open MPI component that records when a job's bytes reach the wire
