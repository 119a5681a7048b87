load("//kernels/opencl/portable:family.bzl", "kernel_family")

kernel_family(
    name = "dynamic",
    programs = {
        "kQuantizeByScaleCl": "quantize_by_scale.cl",
        "kRangesCl": "ranges.cl",
        "kScaleSumsCl": "scale_sums.cl",
    },
    deps = ["//kernels/opencl/portable/elementwise"],
)
