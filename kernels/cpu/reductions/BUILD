load("//kernels/cpu:vector_library.bzl", "vector_library")

vector_library(
    name = "reductions",
    srcs = [
        "arg_max.cc",
        "layer_norm.cc",
        "mat_mul.cc",
        "pooling.cc",
        "softmax.cc",
    ],
    hdrs = [
        "pixel_block.h",
        "reductions.h",
    ],
    visibility = ["//engine/cpu:__subpackages__"],
    deps = [
        "//kernels/layers",
        "//kernels/layers:reduction_terms",
    ],
)
