load("//kernels/opencl/portable:family.bzl", "kernel_family")

kernel_family(
    name = "reductions",
    programs = {
        "kArgMaxCl": "arg_max.cl",
        "kLayerNormCl": "layer_norm.cl",
        "kMatMulCl": "mat_mul.cl",
        "kMeanCl": "mean.cl",
        "kPoolCl": "pool.cl",
        "kQuotientCl": "quotient.cl",
        "kReduceCl": "reduce.cl",
        "kSoftmaxCl": "softmax.cl",
    },
    deps = [
        "//kernels/layers:reduction_terms",
    ],
)
