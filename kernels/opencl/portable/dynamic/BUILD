load("//bazel:embed.bzl", "cc_embed")

cc_embed(
    name = "sources",
    files = {
        "kQuantizeByScaleCl": "quantize_by_scale.cl",
        "kRangesCl": "ranges.cl",
        "kScaleSumsCl": "scale_sums.cl",
    },
    namespace = "qconv::opencl::portable",
)

cc_library(
    name = "dynamic",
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
