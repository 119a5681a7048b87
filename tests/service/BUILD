cc_test(
    name = "conformance_test",
    size = "medium",
    srcs = ["conformance_test.cc"],
    deps = [
        "//engine/cpu",
        "//tests/support:test_server",
        "//tests/support:vectors",
    ],
)

cc_test(
    name = "service_test",
    size = "small",
    srcs = ["service_test.cc"],
    deps = [
        "//proto:health",
        "//proto/convert:model_file",
        "//tests/support:test_server",
        "@conda//:protobuf",
    ],
)

cc_test(
    name = "service_limits_test",
    size = "small",
    srcs = ["service_limits_test.cc"],
    deps = [
        "//engine/support",
        "//tests/support:test_server",
    ],
)

cc_test(
    name = "admission_test",
    size = "small",
    srcs = ["admission_test.cc"],
    deps = [
        "//engine/support",
        "//proto:health",
        "//server/memory:heap",
        "//tests/support:open_stream",
        "//tests/support:test_server",
    ],
)

cc_test(
    name = "storm_test",
    size = "medium",
    srcs = ["storm_test.cc"],
    deps = ["//tests/support:test_server"],
)

sh_test(
    name = "server_binary_test",
    size = "small",
    srcs = ["server_binary_test.sh"],
    args = ["$(rootpath //server:qconv_server)"],
    data = ["//server:qconv_server"],
)

cc_test(
    name = "security_test",
    size = "small",
    srcs = ["security_test.cc"],
    deps = [
        "//proto:health",
        "//server/auth",
        "//tests/support:certificates",
        "//tests/support:open_stream",
        "//tests/support:test_server",
    ],
)

cc_test(
    name = "monitoring_test",
    size = "small",
    srcs = ["monitoring_test.cc"],
    data = ["//docs:server_manual"],
    deps = ["//tests/support:test_server"],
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
        "//client",
        "//proto:inference",
        "//tests/support:open_stream",
        "//tests/support:test_server",
    ],
)
