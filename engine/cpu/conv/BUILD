package(default_visibility = ["//engine/cpu:__subpackages__"])

cc_library(
    name = "conv",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    copts = ["-ftree-vectorize"],
    deps = [
        "//base",
        "//engine/cpu:image_buffers",
        "//engine/cpu/threads",
        "//kernels/cpu",
        "//kernels/cpu/amx",
        "//kernels/layers",
        "//kernels/reference",
        "@conda//:absl",
    ],
)
