load("//bazel:embed.bzl", "cc_embed")

cc_embed(
    name = "sources",
    files = {
        "kDecodeBoxesCl": "decode_boxes.cl",
        "kSuppressBoxesCl": "suppress_boxes.cl",
    },
    namespace = "qconv::opencl::portable",
)

cc_library(
    name = "detection",
    srcs = ["lowerings.cc"],
    hdrs = ["lowerings.h"],
    visibility = ["//kernels/opencl/portable:__pkg__"],
    deps = [
        ":sources",
        "//base",
        "//kernels/layers",
        "//kernels/opencl:variant",
        "//kernels/opencl/portable:program",
    ],
)
