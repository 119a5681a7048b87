load("//kernels/cpu:vector_library.bzl", "vector_library")

cc_library(
    name = "movement",
    srcs = ["blocks.cc"],
    hdrs = ["blocks.h"],
    copts = ["-O3"],
    visibility = ["//engine/cpu:__subpackages__"],
    deps = ["//kernels/layers"],
)

vector_library(
    name = "bilinear",
    srcs = ["bilinear.cc"],
    hdrs = ["bilinear.h"],
    visibility = ["//engine/cpu:__subpackages__"],
    deps = [
        "//kernels/layers",
        "//kernels/layers:sampling",
    ],
)

vector_library(
    name = "shuffle",
    srcs = ["shuffle.cc"],
    hdrs = ["shuffle.h"],
    visibility = [
        "//engine/cpu:__subpackages__",
        "//kernels/cpu:__pkg__",
    ],
)
