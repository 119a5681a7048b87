cc_library(
    name = "convert",
    srcs = ["convert.cc"],
    hdrs = ["convert.h"],
    visibility = [
        "//bench:__subpackages__",
        "//client:__subpackages__",
        "//server:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//engine/graph",
        "//engine/tensor",
        "//proto:messages",
        "@conda//:absl",
        "@conda//:protobuf",
    ],
)

cc_test(
    name = "convert_test",
    size = "small",
    srcs = ["convert_test.cc"],
    deps = [
        ":convert",
        "//base",
        "//engine/model",
        "//engine/tensor",
        "//kernels/layers",
        "//tests/support:vectors",
        "@conda//:absl",
        "@conda//:gtest_main",
        "@conda//:protobuf",
    ],
)

cc_library(
    name = "model_id",
    srcs = ["model_id.cc"],
    hdrs = ["model_id.h"],
    visibility = [
        "//client/cli:__pkg__",
        "//server/rpc:__pkg__",
    ],
    deps = [
        ":convert",
        "//base",
        "//proto:messages",
        "@conda//:absl",
        "@conda//:crypto",
        "@conda//:protobuf",
    ],
)

cc_test(
    name = "model_id_test",
    size = "small",
    srcs = ["model_id_test.cc"],
    deps = [
        ":model_id",
        "@conda//:gtest_main",
    ],
)

# Part of the C++ client, whose programs include it as "qconv/model_file.h".
cc_library(
    name = "model_file",
    srcs = ["model_file.cc"],
    hdrs = ["model_file.h"],
    include_prefix = "qconv",
    visibility = ["//visibility:public"],
    deps = [
        "//base",
        "//base:read_file",
        "//proto:messages",
        "@conda//:absl",
        "@conda//:crypto",
    ],
    # Nothing in libqconv_client.so refers to these functions.
    alwayslink = True,
)

cc_test(
    name = "model_file_test",
    size = "small",
    srcs = ["model_file_test.cc"],
    deps = [
        ":model_file",
        "@conda//:gtest_main",
    ],
)
