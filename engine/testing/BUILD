package(default_visibility = [
    "//engine:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "fakes",
    testonly = True,
    srcs = ["fake_device.cc"],
    hdrs = [
        "fake_clock.h",
        "fake_device.h",
    ],
    deps = [
        "//base",
        "//engine:device",
        "//engine/support",
        "@conda//:absl",
    ],
)

cc_library(
    name = "test_specs",
    testonly = True,
    hdrs = ["test_specs.h"],
    deps = [
        "//base",
        "//engine/graph",
        "//engine/model",
        "//engine/ops",
        "//engine/tensor",
        "//kernels/layers",
        "@conda//:absl",
        "@conda//:gtest_main",
    ],
)
