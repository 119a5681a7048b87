package(default_visibility = [
    "//bench:__subpackages__",
    "//client:__subpackages__",
    "//engine:__subpackages__",
    "//proto:__subpackages__",
    "//server:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "ops",
    srcs = glob(
        ["**/*.cc"],
        exclude = ["**/*_test.cc"],
    ),
    hdrs = glob(["**/*.h"]),
    deps = [
        "//base",
        "//engine/support",
        "//engine/tensor",
        "//kernels/layers",
        "//kernels/layers:open_copy",
        "//kernels/layers:reduction_terms",
        "//kernels/reference",
        "@conda//:absl",
    ],
)

cc_test(
    name = "ops_test",
    srcs = glob(["**/*_test.cc"]),
    deps = [
        ":ops",
        "//engine/graph",
        "//engine/model",
        "//engine/tensor",
        "//engine/testing:test_specs",
        "//engine/testing/cases",
        "//kernels/layers",
        "@conda//:absl",
        "@conda//:gtest_main",
    ],
)
