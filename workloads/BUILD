load("//bazel:embed.bzl", "cc_embed")

cc_embed(
    name = "layers_csv",
    files = {"kLayersCsv": "layers.csv"},
)

cc_library(
    name = "workloads",
    srcs = [
        "csv.cc",
        "csv.h",
        "layers.cc",
    ],
    hdrs = ["layers.h"],
    visibility = [
        "//bench:__subpackages__",
        "//client:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        ":layers_csv",
        "//base",
        "//base:byte_order_mark",
        "@conda//:absl",
    ],
)

cc_binary(
    name = "print_layers",
    srcs = ["print_layers.cc"],
    deps = [
        ":workloads",
        "@conda//:absl",
    ],
)

cc_test(
    name = "layers_test",
    size = "small",
    srcs = ["layers_test.cc"],
    deps = [
        ":workloads",
        "@conda//:absl",
        "@conda//:gtest_main",
    ],
)
