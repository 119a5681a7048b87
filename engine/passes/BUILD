package(default_visibility = ["//engine/model:__pkg__"])

cc_library(
    name = "passes",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//engine/graph",
        "//engine/ops",
        "//engine/tensor",
        "//kernels/layers",
        "//kernels/layers:algebra",
        "//kernels/reference",
    ],
)

cc_test(
    name = "passes_test",
    srcs = ["passes_test.cc"],
    deps = [
        ":passes",
        "//engine/graph",
        "//engine/model",
        "//engine/ops",
        "//engine/tensor",
        "//engine/testing:test_specs",
        "//engine/testing/cases",
        "//kernels/layers",
        "@conda//:absl",
        "@conda//:gtest_main",
    ],
)
