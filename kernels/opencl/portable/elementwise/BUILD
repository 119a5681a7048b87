load("//bazel:embed.bzl", "cc_embed")

cc_embed(
    name = "sources",
    files = {
        "kBytePairCl": "byte_pair.cl",
        "kCastCl": "cast.cl",
        "kFloatPairCl": "float_pair.cl",
        "kLookupCl": "lookup.cl",
        "kOperandsCl": "operands.cl",
        "kUnaryCl": "unary.cl",
    },
    namespace = "qconv::opencl::portable",
)

cc_library(
    name = "elementwise",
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
