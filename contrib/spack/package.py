"""Spack's recipe, for `spack dev-build` in an unpacked tarball: see docs/install.md."""

from spack.package import depends_on, variant, version

try:
    from spack.package import AutotoolsPackage
except ImportError:
    # Spack 1.0 moved the build systems into its package repository.
    from spack_repo.builtin.build_systems.autotools import AutotoolsPackage


class OmpiTimed(AutotoolsPackage):
    """An Open MPI component that records when a job's bytes reach the wire, with its reader
    library and the ompi-timed tool."""

    url = "file:///timed-0.2.0.tar.gz"
    manual_download = True

    version("0.2.0")

    variant("component", default=True, description="Build the component, not only the readers")
    variant(
        "ompi_source",
        default="none",
        values=str,
        when="+component",
        description="Absolute path of Open MPI's source, if that has no development headers",
    )

    depends_on("c", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("uthash", type="build")
    depends_on("jansson")
    depends_on("zstd", type=("build", "link", "run"))
    depends_on("elfutils")
    depends_on("libevent")
    depends_on("ncurses")
    depends_on("otf2@3:")
    depends_on("rsync", type="run")

    depends_on("openmpi@4.1:6.0", when="+component")
    depends_on("hwloc", when="+component")
    depends_on("libfabric", when="+component")
    depends_on("pmix", when="+component")
    depends_on("ucx", when="+component ^openmpi fabrics=ucx")

    def configure_args(self):
        if not self.spec.satisfies("+component"):
            return ["--without-ompi"]
        args = [f"--with-ompi={self.spec['openmpi'].prefix}"]
        source = self.spec.variants["ompi_source"].value
        if source != "none":
            args.append(f"--with-ompi-source={source}")
        return args

    def setup_run_environment(self, env):
        if self.spec.satisfies("+component"):
            path = "OMPI_MCA_opal_mca_base_component_path"
            env.prepend_path(path, self.prefix.lib.openmpi)
            env.append_path(path, "SYSTEM_DEFAULT")
