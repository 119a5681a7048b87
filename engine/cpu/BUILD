package(default_visibility = ["//bench:__pkg__"])

cc_library(
    name = "thread_pool",
    srcs = ["thread_pool.cc"],
    hdrs = ["thread_pool.h"],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "processor",
    srcs = ["processor.cc"],
    hdrs = ["processor.h"],
    visibility = [
        "//bench:__pkg__",
        "//engine/opencl:__pkg__",
    ],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "cpu_model",
    srcs = [
        "axis.cc",
        "cell_patch.cc",
        "cell_patch.h",
        "conv_driver.h",
        "conv_tiling.cc",
        "conv_tiling.h",
        "cpu_model.cc",
        "dense_driver.cc",
        "depthwise_driver.cc",
        "matrix_driver.cc",
        "pixel_ranges.h",
        "step.cc",
        "step.h",
        "winograd_driver.cc",
    ] + glob(["*_steps.*"]),
    hdrs = [
        "axis.h",
        "cpu_model.h",
        "workers.h",
    ],
    copts = ["-ftree-vectorize"],
    deps = [
        ":thread_pool",
        "//base",
        "//engine:device",
        "//kernels:reduction_terms",
        "//kernels/cpu",
        "//kernels/cpu/elementwise",
        "//kernels/cpu/matrix",
        "//kernels/cpu/movement",
        "//kernels/cpu/reductions",
        "//kernels/reference",
        "@conda//:absl",
    ],
)

cc_library(
    name = "cpu",
    srcs = ["cpu_device.cc"],
    hdrs = ["cpu_device.h"],
    visibility = [
        "//bench:__subpackages__",
        "//engine:__subpackages__",
        "//server:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        ":cpu_model",
        ":processor",
        "//base",
        "//engine:device",
        "//kernels/cpu",
        "@conda//:absl",
    ],
)

cc_test(
    name = "host_test",
    srcs = ["host_test.cc"],
    deps = [
        ":processor",
        ":thread_pool",
        "@conda//:gtest_main",
    ],
)

cc_library(
    name = "reference_check",
    testonly = True,
    srcs = ["reference_check.cc"],
    hdrs = [
        "guarded_buffer.h",
        "reference_check.h",
    ],
    visibility = ["//tests/aarch64:__pkg__"],
    deps = [
        ":cpu_model",
        "//engine/graph:random_layers",
        "//engine/graph:reference_run",
    ],
)

cc_library(
    name = "kernel_tester",
    testonly = True,
    srcs = ["kernel_tester.cc"],
    hdrs = ["kernel_tester.h"],
    deps = [
        ":reference_check",
        "@conda//:gtest_main",
    ],
)

[
    cc_test(
        name = source.removesuffix(".cc"),
        srcs = [source],
        deps = [":kernel_tester"],
    )
    for source in glob(
        ["*_test.cc"],
        exclude = [
            "host_test.cc",
            "matrix_conv_test.cc",
        ],
    )
]

cc_test(
    name = "matrix_conv_test",
    srcs = ["matrix_conv_test.cc"],
    deps = [
        ":kernel_tester",
        "//kernels/cpu/matrix:emulated_amx",
    ],
)
