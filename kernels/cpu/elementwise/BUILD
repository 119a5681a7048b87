load("//kernels/cpu:vector_library.bzl", "vector_library")

vector_library(
    name = "elementwise",
    srcs = [
        "byte_formulas.h",
        "byte_vectors.h",
        "kernels.cc",
    ],
    hdrs = ["kernels.h"],
    visibility = ["//engine/cpu:__subpackages__"],
    deps = [
        "//kernels/layers",
        "//kernels/layers:batch_norm",
    ],
)
