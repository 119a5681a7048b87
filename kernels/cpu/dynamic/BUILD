load("//kernels/cpu:vector_library.bzl", "vector_library")

vector_library(
    name = "dynamic",
    srcs = ["kernels.cc"],
    hdrs = ["kernels.h"],
    visibility = ["//engine/cpu:__subpackages__"],
    deps = ["//kernels/layers"],
)
