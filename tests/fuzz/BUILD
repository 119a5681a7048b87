# `./run fuzz NAME SECONDS` runs the library NAME under libFuzzer.

package(default_testonly = True)

cc_library(
    name = "fuzz_target",
    hdrs = ["fuzz_target.h"],
)

cc_library(
    name = "libfuzzer_entry",
    srcs = ["libfuzzer_entry.cc"],
    deps = [":fuzz_target"],
)

cc_library(
    name = "slices",
    hdrs = ["slices.h"],
    deps = ["@conda//:grpc++"],
)

cc_library(
    name = "http",
    srcs = ["http.cc"],
    deps = [
        ":fuzz_target",
        ":slices",
        "//engine/support",
        "//server/http:request_decoder",
        "//server/transport:wire",
        "@conda//:absl",
        "@conda//:protobuf",
    ],
)

cc_library(
    name = "npy",
    srcs = ["npy.cc"],
    deps = [
        ":fuzz_target",
        "//client/cli:npy",
        "@conda//:absl",
    ],
)

cc_library(
    name = "request",
    srcs = [
        "message_editor.cc",
        "message_editor.h",
        "request.cc",
        "valid_requests.cc",
        "valid_requests.h",
    ],
    deps = [
        ":fuzz_target",
        "//base",
        "//engine/cpu",
        "//engine/model",
        "//kernels/layers",
        "//proto:conv_service",
        "//proto/convert",
        "@conda//:absl",
        "@conda//:protobuf",
    ],
)

cc_library(
    name = "wire",
    srcs = ["wire.cc"],
    deps = [
        ":fuzz_target",
        ":slices",
        "//proto:conv_service",
        "//proto:inference",
        "//server/transport:wire",
        "@conda//:absl",
        "@conda//:protobuf",
    ],
)

[cc_test(
    name = name + "_test",
    srcs = ["fuzz_test.cc"],
    deps = [
        name,
        ":fuzz_target",
        "@conda//:gtest_main",
    ],
) for name in [
    "http",
    "npy",
    "request",
    "wire",
]]
