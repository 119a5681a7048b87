package(default_visibility = ["//engine/opencl:__subpackages__"])

cc_library(
    name = "opencl",
    testonly = True,
    srcs = [
        "block_cases.cc",
        "device_tester.cc",
        "nvidia_cases.cc",
    ],
    hdrs = [
        "block_cases.h",
        "device_tester.h",
        "nvidia_cases.h",
    ],
    deps = [
        "//base",
        "//engine:device",
        "//engine/model",
        "//engine/opencl",
        "//engine/ops",
        "//engine/tensor",
        "//engine/testing/cases",
        "//kernels/layers",
        "@conda//:absl",
        "@conda//:gtest_main",
    ],
)

cc_library(
    name = "test_rig",
    testonly = True,
    srcs = ["test_rig.cc"],
    hdrs = ["test_rig.h"],
    deps = [
        "//base",
        "//engine/graph",
        "//engine/opencl",
        "//engine/opencl:device_factory",
        "//engine/opencl/runtime",
        "//engine/ops",
        "//engine/tensor",
        "//engine/testing/cases",
        "//kernels/layers",
        "//kernels/opencl:variant",
        "@conda//:absl",
        "@conda//:gtest_main",
    ],
)
