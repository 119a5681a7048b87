load("//kernels/opencl/portable:family.bzl", "kernel_family")

kernel_family(
    name = "movement",
    programs = {
        "kBilinearCl": "bilinear.cl",
        "kConcatenateCl": "concatenate.cl",
        "kGatherCl": "gather.cl",
        "kPadCl": "pad.cl",
        "kPositionsCl": "positions.cl",
        "kResizeCl": "resize.cl",
        "kStridedCopyCl": "strided_copy.cl",
        "kUnitsCl": "units.cl",
    },
    deps = [
        "//kernels/layers:open_copy",
        "//kernels/layers:sampling",
        "@conda//:absl",
    ],
)
