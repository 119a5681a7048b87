package(default_visibility = [
    "//engine/cpu:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "cpu",
    testonly = True,
    srcs = ["reference_check.cc"],
    hdrs = [
        "guarded_buffer.h",
        "reference_check.h",
    ],
    deps = [
        "//base",
        "//engine/cpu:cpu_model",
        "//engine/cpu/threads",
        "//engine/model",
        "//engine/tensor",
        "//engine/testing/cases",
        "//kernels/cpu",
        "@conda//:absl",
    ],
)

cc_library(
    name = "kernel_tester",
    testonly = True,
    srcs = ["kernel_tester.cc"],
    hdrs = ["kernel_tester.h"],
    deps = [
        ":cpu",
        "//engine/cpu/threads",
        "//engine/testing/cases",
        "//kernels/cpu",
        "@conda//:absl",
        "@conda//:gtest_main",
    ],
)
