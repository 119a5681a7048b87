package(default_visibility = [
    "//engine/opencl:__subpackages__",
    "//engine/testing:__subpackages__",
])

cc_library(
    name = "runtime",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    linkopts = ["-ldl"],
    deps = [
        "//base",
        "//engine/cpu/threads",
        "//kernels/opencl:variant",
        "//kernels/reference",
        "@conda//:absl",
    ],
)
