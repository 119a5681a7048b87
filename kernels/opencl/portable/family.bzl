"""The targets of a folder of portable kernels."""

load("//bazel:embed.bzl", "cc_embed")

def kernel_family(name, programs, deps = []):
    """Builds lowerings.cc, which finds its OpenCL programs in sources.h.

    Args:
      name: the library.
      programs: the .cl files, by the names of their constants.
      deps: what lowerings.cc needs beyond what every family does.
    """
    cc_embed(
        name = "sources",
        files = programs,
        namespace = "qconv::opencl::portable",
    )
    native.cc_library(
        name = name,
        srcs = ["lowerings.cc"],
        hdrs = ["lowerings.h"],
        visibility = ["//kernels/opencl/portable:__subpackages__"],
        deps = [
            ":sources",
            "//base",
            "//kernels/layers",
            "//kernels/opencl:variant",
            "//kernels/opencl/portable:program",
        ] + deps,
    )
