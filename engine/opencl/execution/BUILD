load("//bazel:embed.bzl", "cc_embed")

package(default_visibility = ["//engine/opencl:__pkg__"])

cc_embed(
    name = "spin_source",
    files = {"kSpinSource": "spin.cl"},
    namespace = "qconv::opencl",
    visibility = ["//visibility:private"],
)

cc_library(
    name = "execution",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        ":spin_source",
        "//base",
        "//engine/cpu/threads",
        "//engine/graph",
        "//engine/model",
        "//engine/opencl:interface",
        "//engine/opencl/programs",
        "//engine/opencl/runtime",
        "//engine/ops",
        "//engine/support",
        "//engine/tensor",
        "//kernels/layers",
        "//kernels/opencl:variant",
        "//kernels/opencl/nvidia",
        "//kernels/reference",
        "@conda//:absl",
    ],
)
