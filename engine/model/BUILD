package(default_visibility = [
    "//bench:__subpackages__",
    "//client:__subpackages__",
    "//engine:__subpackages__",
    "//proto:__subpackages__",
    "//server:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "model",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//base",
        "//engine/graph",
        "//engine/ops",
        "//engine/passes",
        "//engine/support",
        "//engine/tensor",
        "//kernels/layers",
        "//kernels/reference",
        "@conda//:absl",
    ],
)

cc_test(
    name = "model_test",
    srcs = [
        "lifetimes_test.cc",
        "model_test.cc",
        "plan_test.cc",
    ],
    deps = [
        ":model",
        "//base",
        "//engine/graph",
        "//engine/ops",
        "//engine/tensor",
        "//engine/testing:test_specs",
        "//kernels/layers",
        "@conda//:absl",
        "@conda//:gtest_main",
    ],
)
