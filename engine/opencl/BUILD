load("@conda//:defs.bzl", "PREFIX")

package(default_visibility = [
    "//bench:__subpackages__",
    "//engine:__subpackages__",
    "//server:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "device_factory",
    srcs = ["device_factory.cc"],
    hdrs = ["device_factory.h"],
    deps = [
        ":interface",
        "//base",
        "//engine/model",
        "//engine/opencl/execution",
        "//engine/opencl/runtime",
        "//engine/tensor",
        "//kernels/opencl:variant",
        "@conda//:absl",
    ],
)

cc_library(
    name = "interface",
    hdrs = ["opencl_device.h"],
    deps = [
        "//engine:device",
        "//engine/model",
        "//engine/tensor",
        "@conda//:absl",
    ],
)

cc_library(
    name = "opencl",
    srcs = ["opencl_device.cc"],
    hdrs = ["opencl_device.h"],
    deps = [
        ":device_factory",
        ":interface",
        "//base",
        "//kernels/opencl/nvidia",
        "//kernels/opencl/portable",
    ],
)

cc_test(
    name = "chain_kernel_test",
    srcs = ["chain_kernel_test.cc"],
    deps = [
        ":opencl",
        "//engine/graph",
        "//engine/ops",
        "//engine/tensor",
        "//engine/testing/cases",
        "//engine/testing/opencl",
        "//kernels/layers",
        "@conda//:gtest_main",
    ],
)

cc_test(
    name = "device_test",
    srcs = ["device_test.cc"],
    deps = [
        ":device_factory",
        ":opencl",
        "//engine/model",
        "//engine/opencl/programs",
        "//engine/opencl/runtime",
        "//engine/ops",
        "//engine/tensor",
        "//engine/testing/cases",
        "//engine/testing/opencl",
        "//engine/testing/opencl:test_rig",
        "//kernels/layers",
        "//kernels/opencl:variant",
        "@conda//:absl",
        "@conda//:gtest_main",
    ],
)

cc_test(
    name = "elementwise_nodes_test",
    srcs = ["elementwise_nodes_test.cc"],
    deps = [
        "//engine/testing/cases",
        "//engine/testing/opencl",
        "@conda//:gtest_main",
    ],
)

cc_test(
    name = "fallback_test",
    srcs = ["fallback_test.cc"],
    deps = [
        "//base",
        "//engine",
        "//engine/testing:fakes",
        "//engine/testing/opencl:test_rig",
    ],
)

cc_test(
    name = "movement_nodes_test",
    srcs = ["movement_nodes_test.cc"],
    deps = [
        ":opencl",
        "//engine/graph",
        "//engine/ops",
        "//engine/tensor",
        "//engine/testing/cases",
        "//engine/testing/opencl",
        "//kernels/layers",
        "@conda//:absl",
        "@conda//:gtest_main",
    ],
)

cc_test(
    name = "nvidia_kernels_test",
    srcs = ["nvidia_kernels_test.cc"],
    deps = [
        "//engine/testing/opencl",
        "@conda//:absl",
        "@conda//:gtest_main",
    ],
)

cc_test(
    name = "nvidia_sources_test",
    srcs = ["nvidia_sources_test.cc"],
    env = {"QCONV_CLANG": PREFIX + "/bin/clang-22"},
    deps = [
        "//engine/model",
        "//engine/opencl/execution",
        "//engine/testing/cases",
        "//engine/testing/opencl",
        "//kernels/layers",
        "//kernels/opencl:variant",
        "//kernels/opencl/nvidia",
        "//kernels/opencl/portable",
        "@conda//:absl",
        "@conda//:gtest_main",
    ],
)

cc_test(
    name = "portable_kernels_test",
    srcs = ["portable_kernels_test.cc"],
    deps = [
        ":device_factory",
        "//engine/cpu",
        "//engine/opencl/runtime",
        "//engine/ops",
        "//engine/tensor",
        "//engine/testing/cases",
        "//engine/testing/opencl",
        "//kernels/layers",
        "//kernels/opencl:variant",
        "//kernels/opencl/portable",
        "@conda//:absl",
        "@conda//:gtest_main",
    ],
)

cc_test(
    name = "reductions_nodes_test",
    srcs = ["reductions_nodes_test.cc"],
    deps = [
        "//engine/testing/cases",
        "//engine/testing/opencl",
        "@conda//:gtest_main",
    ],
)
