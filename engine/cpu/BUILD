package(default_visibility = [
    "//bench:__subpackages__",
    "//engine:__subpackages__",
    "//server:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "cpu",
    srcs = ["cpu_device.cc"],
    hdrs = ["cpu_device.h"],
    deps = [
        ":cpu_model",
        "//base",
        "//engine:device",
        "//engine/cpu/threads",
        "//kernels/cpu",
        "@conda//:absl",
    ],
)

cc_library(
    name = "cpu_model",
    srcs = ["cpu_model.cc"],
    hdrs = ["cpu_model.h"],
    deps = [
        "//engine:device",
        "//engine/cpu/conv",
        "//engine/cpu/drivers",
        "//engine/cpu/steps",
        "//engine/cpu/threads",
        "//engine/model",
        "//engine/support",
        "//engine/tensor",
        "//kernels/cpu",
        "@conda//:absl",
    ],
)

cc_library(
    name = "image_buffers",
    hdrs = ["image_buffers.h"],
    deps = ["@conda//:absl"],
)

cc_test(
    name = "binary_conv_test",
    srcs = ["binary_conv_test.cc"],
    deps = [
        "//engine/testing/cases",
        "//engine/testing/cpu:kernel_tester",
        "@conda//:gtest_main",
    ],
)

cc_test(
    name = "elementwise_test",
    srcs = ["elementwise_test.cc"],
    deps = [
        ":cpu_model",
        "//engine/model",
        "//engine/testing/cases",
        "//engine/testing/cpu:kernel_tester",
        "//kernels/layers",
        "@conda//:gtest_main",
    ],
)

cc_test(
    name = "float_layers_test",
    srcs = ["float_layers_test.cc"],
    deps = [
        "//engine/testing/cases",
        "//engine/testing/cpu:kernel_tester",
        "@conda//:gtest_main",
    ],
)

cc_test(
    name = "int8_conv_test",
    srcs = ["int8_conv_test.cc"],
    deps = [
        "//engine/testing/cases",
        "//engine/testing/cpu:kernel_tester",
        "@conda//:gtest_main",
    ],
)

cc_test(
    name = "matrix_conv_test",
    srcs = ["matrix_conv_test.cc"],
    deps = [
        "//engine/testing/cases",
        "//engine/testing/cpu:kernel_tester",
        "//kernels/cpu",
        "//kernels/cpu/amx:emulated_amx",
        "//kernels/layers",
        "@conda//:gtest_main",
    ],
)

cc_test(
    name = "movement_test",
    srcs = ["movement_test.cc"],
    deps = [
        "//engine/testing/cases",
        "//engine/testing/cpu:kernel_tester",
        "@conda//:gtest_main",
    ],
)

cc_test(
    name = "reductions_test",
    srcs = ["reductions_test.cc"],
    deps = [
        "//engine/testing/cases",
        "//engine/testing/cpu",
        "//engine/testing/cpu:kernel_tester",
        "//kernels/cpu/reductions",
        "@conda//:gtest_main",
    ],
)

cc_test(
    name = "steps_test",
    srcs = ["steps_test.cc"],
    deps = [
        "//engine/cpu/drivers",
        "//engine/cpu/steps",
        "//engine/cpu/threads",
        "//engine/graph",
        "//engine/model",
        "//engine/testing/cases",
        "//engine/testing/cpu:kernel_tester",
        "//kernels/layers",
        "@conda//:gtest_main",
    ],
)

cc_test(
    name = "streams_test",
    srcs = ["streams_test.cc"],
    deps = [
        ":cpu_model",
        "//engine/cpu/drivers",
        "//engine/cpu/steps",
        "//engine/model",
        "//engine/testing/cases",
        "//engine/testing/cpu:kernel_tester",
        "@conda//:gtest_main",
    ],
)
