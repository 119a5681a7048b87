package(default_visibility = ["//tests:__subpackages__"])

cc_library(
    name = "picture",
    srcs = ["picture.cc"],
    hdrs = ["picture.h"],
    deps = [
        "//base",
        "//base:read_file",
        "//client/cli:files",
        "@conda//:absl",
        "@conda//:jpeg",
        "@conda//:png",
    ],
)

cc_binary(
    name = "demo",
    srcs = [
        "demo.h",
        "filters.cc",
        "main.cc",
        "resnet.cc",
    ],
    # As in qconv_server, whose speed it reports.
    malloc = "//server:use_mimalloc",
    deps = [
        ":picture",
        "//base",
        "//client",
        "//client:verify",
        "//client/cli:files",
        "//server",
        "//workloads",
        "@conda//:absl",
    ],
)

cc_test(
    name = "picture_test",
    size = "small",
    srcs = ["picture_test.cc"],
    deps = [
        ":picture",
        "//base:read_file",
        "//client/cli:files",
        "@conda//:gtest_main",
        "@conda//:jpeg",
    ],
)
