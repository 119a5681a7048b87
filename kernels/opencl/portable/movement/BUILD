load("//bazel:embed.bzl", "cc_embed")

cc_embed(
    name = "sources",
    files = {
        "kBilinearCl": "bilinear.cl",
        "kConcatenateCl": "concatenate.cl",
        "kGatherCl": "gather.cl",
        "kPadCl": "pad.cl",
        "kPositionsCl": "positions.cl",
        "kResizeCl": "resize.cl",
        "kStridedCopyCl": "strided_copy.cl",
        "kUnitsCl": "units.cl",
    },
    namespace = "qconv::opencl::portable",
)

cc_library(
    name = "movement",
    srcs = ["lowerings.cc"],
    hdrs = ["lowerings.h"],
    visibility = ["//kernels/opencl/portable:__pkg__"],
    deps = [
        ":sources",
        "//base",
        "//kernels/layers",
        "//kernels/layers:open_copy",
        "//kernels/layers:sampling",
        "//kernels/opencl:variant",
        "//kernels/opencl/portable:program",
        "@conda//:absl",
    ],
)
