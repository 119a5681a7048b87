package(default_visibility = ["//engine/cpu:__pkg__"])

cc_library(
    name = "steps",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//base",
        "//engine/cpu:image_buffers",
        "//engine/cpu/conv",
        "//engine/cpu/drivers",
        "//engine/cpu/threads",
        "//engine/graph",
        "//engine/model",
        "//engine/ops",
        "//kernels/cpu",
        "//kernels/cpu/elementwise",
        "//kernels/cpu/movement:shuffle",
        "//kernels/layers",
        "//kernels/layers:batch_norm",
        "//kernels/reference",
        "@conda//:absl",
    ],
)
