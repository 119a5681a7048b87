load("//bazel:embed.bzl", "cc_embed")

cc_embed(
    name = "sources",
    files = {
        "kArgMaxCl": "arg_max.cl",
        "kLayerNormCl": "layer_norm.cl",
        "kMatMulCl": "mat_mul.cl",
        "kMeanCl": "mean.cl",
        "kPoolCl": "pool.cl",
        "kQuotientCl": "quotient.cl",
        "kReduceCl": "reduce.cl",
        "kSoftmaxCl": "softmax.cl",
    },
    namespace = "qconv::opencl::portable",
)

cc_library(
    name = "reductions",
    srcs = ["lowerings.cc"],
    hdrs = ["lowerings.h"],
    visibility = ["//kernels/opencl/portable:__pkg__"],
    deps = [
        ":sources",
        "//base",
        "//kernels/layers",
        "//kernels/layers:reduction_terms",
        "//kernels/opencl:variant",
        "//kernels/opencl/portable:program",
    ],
)
