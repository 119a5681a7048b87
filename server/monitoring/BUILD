package(default_visibility = ["//server:__subpackages__"])

cc_library(
    name = "monitoring",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//base",
        "//base:printable",
        "//engine",
        "//engine/scheduling",
        "//engine/store",
        "//engine/support",
        "//server/auth",
        "//server/memory",
        "@conda//:absl",
        "@conda//:prometheus",
        "@conda//:protobuf",
    ],
)

cc_test(
    name = "monitoring_test",
    srcs = ["log_test.cc"],
    deps = [
        ":monitoring",
        "@conda//:absl",
        "@conda//:gtest_main",
    ],
)
