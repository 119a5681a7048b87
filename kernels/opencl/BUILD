cc_library(
    name = "variant",
    hdrs = ["variant.h"],
    visibility = [
        "//engine/opencl:__subpackages__",
        "//engine/testing/opencl:__pkg__",
        "//kernels/opencl:__subpackages__",
    ],
    deps = ["//kernels/layers"],
)
