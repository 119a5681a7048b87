package(default_visibility = [
    "//engine:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "cases",
    testonly = True,
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//base",
        "//engine/graph",
        "//engine/model",
        "//engine/ops",
        "//engine/tensor",
        "//kernels/layers",
        "//kernels/reference",
        "@conda//:absl",
    ],
)

cc_test(
    name = "cases_test",
    srcs = ["random_layers_test.cc"],
    deps = [
        ":cases",
        "//engine/model",
        "//kernels/layers",
        "@conda//:absl",
        "@conda//:gtest_main",
    ],
)
