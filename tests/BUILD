cc_library(
    name = "vectors",
    testonly = True,
    srcs = ["vectors.cc"],
    hdrs = ["vectors.h"],
    visibility = ["//:__subpackages__"],
    deps = [
        "//base",
        "//proto:conv_service",
        "@conda//:absl",
        "@conda//:gtest_main",
        "@conda//:protobuf",
    ],
)

cc_library(
    name = "test_server",
    testonly = True,
    srcs = ["test_server.cc"],
    hdrs = ["test_server.h"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//engine",
        "//engine:fakes",
        "//engine/graph",
        "//engine/graph:reference_run",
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
    name = "open_stream",
    testonly = True,
    hdrs = ["open_stream.h"],
    deps = ["@conda//:grpc++"],
)

cc_test(
    name = "conformance_test",
    size = "medium",
    srcs = ["conformance_test.cc"],
    deps = [
        ":test_server",
        ":vectors",
        "//engine/cpu",
    ],
)

cc_test(
    name = "service_test",
    size = "small",
    srcs = ["service_test.cc"],
    deps = [
        ":test_server",
        "//proto:health",
        "//proto/convert:model_file",
        "@conda//:protobuf",
    ],
)

cc_test(
    name = "service_limits_test",
    size = "small",
    srcs = ["service_limits_test.cc"],
    deps = [
        ":test_server",
        "//engine",
    ],
)

cc_test(
    name = "admission_test",
    size = "small",
    srcs = ["admission_test.cc"],
    deps = [
        ":open_stream",
        ":test_server",
        "//engine",
        "//proto:health",
    ],
)

cc_test(
    name = "storm_test",
    size = "medium",
    srcs = ["storm_test.cc"],
    deps = [":test_server"],
)

sh_test(
    name = "server_binary_test",
    size = "small",
    srcs = ["server_binary_test.sh"],
    args = ["$(rootpath //server:qconv_server)"],
    data = ["//server:qconv_server"],
)

cc_library(
    name = "certificates",
    testonly = True,
    srcs = ["certificates.cc"],
    hdrs = ["certificates.h"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "@conda//:absl",
        "@conda//:crypto",
    ],
)

cc_test(
    name = "security_test",
    size = "small",
    srcs = ["security_test.cc"],
    deps = [
        ":certificates",
        ":open_stream",
        ":test_server",
        "//proto:health",
        "//server:credentials",
    ],
)

cc_test(
    name = "monitoring_test",
    size = "small",
    srcs = ["monitoring_test.cc"],
    data = ["//docs:server_manual"],
    deps = [":test_server"],
)

sh_test(
    name = "server_flags_test",
    size = "small",
    srcs = ["server_flags_test.sh"],
    args = ["$(rootpath //server:qconv_server)"],
    data = [
        "//docs:server_manual",
        "//server:qconv_server",
    ],
)

cc_test(
    name = "inference_test",
    size = "small",
    srcs = [
        "inference_calls.h",
        "inference_test.cc",
        "shared_memory_test.cc",
    ],
    deps = [
        ":open_stream",
        ":test_server",
        "//client",
        "//proto:inference",
    ],
)
