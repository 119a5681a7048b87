package(default_visibility = ["//engine/cpu:__subpackages__"])

cc_library(
    name = "drivers",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    copts = ["-ftree-vectorize"],
    deps = [
        "//base",
        "//engine/cpu:image_buffers",
        "//engine/cpu/conv",
        "//engine/cpu/threads",
        "//engine/model",
        "//engine/support",
        "//engine/tensor",
        "//kernels/cpu",
        "//kernels/cpu/dynamic",
        "//kernels/cpu/elementwise",
        "//kernels/cpu/movement",
        "//kernels/cpu/movement:bilinear",
        "//kernels/cpu/movement:shuffle",
        "//kernels/cpu/reductions",
        "//kernels/layers",
        "//kernels/layers:open_copy",
        "//kernels/layers:positions",
        "//kernels/layers:reduction_terms",
        "//kernels/layers:sampling",
        "//kernels/reference",
        "@conda//:absl",
    ],
)
