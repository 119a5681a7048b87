package(default_visibility = [
    "//bench:__subpackages__",
    "//client:__subpackages__",
    "//engine:__subpackages__",
    "//proto:__subpackages__",
    "//server:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "tensor",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//base",
        "//kernels/layers",
        "//kernels/reference",
        "@conda//:absl",
    ],
)

cc_test(
    name = "tensor_test",
    srcs = [
        "compare_test.cc",
        "tensor_test.cc",
    ],
    deps = [
        ":tensor",
        "//base",
        "//engine/testing:test_specs",
        "//kernels/layers",
        "@conda//:absl",
        "@conda//:gtest_main",
    ],
)
