package(default_visibility = [
    "//proto:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "certificates",
    testonly = True,
    srcs = ["certificates.cc"],
    hdrs = ["certificates.h"],
    deps = [
        "@conda//:absl",
        "@conda//:crypto",
        "@conda//:ssl",
    ],
)

cc_library(
    name = "open_stream",
    testonly = True,
    hdrs = ["open_stream.h"],
    deps = ["@conda//:grpc++"],
)

cc_library(
    name = "test_server",
    testonly = True,
    srcs = ["test_server.cc"],
    hdrs = ["test_server.h"],
    deps = [
        "//engine/model",
        "//engine/support",
        "//engine/testing:fakes",
        "//proto:conv_service",
        "//proto:rpc_status",
        "//proto/convert",
        "//server",
        "@conda//:absl",
        "@conda//:grpc++",
        "@conda//:gtest_main",
    ],
)

cc_library(
    name = "vectors",
    testonly = True,
    srcs = ["vectors.cc"],
    hdrs = ["vectors.h"],
    deps = [
        "//base",
        "//engine/tensor",
        "//proto:conv_service",
        "//proto:messages",
        "//proto/convert",
        "@conda//:absl",
        "@conda//:gtest_main",
        "@conda//:protobuf",
    ],
)
