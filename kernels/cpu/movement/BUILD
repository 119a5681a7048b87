cc_library(
    name = "movement",
    srcs = ["blocks.cc"],
    hdrs = ["blocks.h"],
    copts = ["-O3"],
    visibility = ["//engine/cpu:__subpackages__"],
    deps = ["//kernels/layers"],
)
