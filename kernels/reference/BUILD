cc_library(
    name = "reference",
    srcs = glob(
        [
            "**/*.cc",
            "*.h",
        ],
        exclude = ["*_test.cc"],
    ),
    hdrs = [
        "elements.h",
        "int8_conv.h",
        "output_stage.h",
        "reference.h",
    ],
    copts = ["-O3"],
    visibility = [
        "//bench:__subpackages__",
        "//engine:__subpackages__",
        "//kernels:__subpackages__",
    ],
    deps = [
        "//base",
        "//kernels/layers",
        "//kernels/layers:reduction_terms",
        "@conda//:absl",
    ],
)

cc_test(
    name = "reference_test",
    size = "small",
    srcs = ["reference_test.cc"],
    deps = [
        ":reference",
        "//kernels/layers",
        "@conda//:gtest_main",
    ],
)
