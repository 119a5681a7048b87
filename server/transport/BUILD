package(default_visibility = [
    "//server:__subpackages__",
    "//tests/fuzz:__pkg__",
])

cc_library(
    name = "transport",
    srcs = [
        "call.cc",
        "call_watch.cc",
        "compression.cc",
        "memory_relief.cc",
        "message_builder.cc",
        "raw_service.cc",
        "rpc_status.cc",
        "stalled_connections.cc",
        "transport.cc",
        "unimplemented.cc",
    ],
    hdrs = [
        "call.h",
        "call_watch.h",
        "compression.h",
        "memory_relief.h",
        "message_builder.h",
        "pending_request.h",
        "raw_service.h",
        "requests.h",
        "rpc_status.h",
        "stalled_connections.h",
        "transport.h",
        "unimplemented.h",
        "watched_call.h",
    ],
    deps = [
        ":wire",
        "//base",
        "//engine/scheduling",
        "//engine/store",
        "//engine/support",
        "//proto:rpc_status",
        "//proto/convert",
        "//server/admission",
        "//server/memory",
        "//server/memory:heap",
        "//server/monitoring",
        "@conda//:absl",
        "@conda//:grpc++",
        "@conda//:protobuf",
        "@conda//:zlib",
    ],
)

cc_library(
    name = "wire",
    srcs = ["wire.cc"],
    hdrs = ["wire.h"],
    deps = [
        "//base",
        "@conda//:absl",
        "@conda//:grpc++",
        "@conda//:protobuf",
    ],
)

cc_test(
    name = "transport_test",
    srcs = [
        "memory_relief_test.cc",
        "stalled_connections_test.cc",
        "wire_test.cc",
    ],
    deps = [
        ":transport",
        ":wire",
        "//proto:conv_service",
        "//server/memory:heap",
        "@conda//:absl",
        "@conda//:gtest_main",
        "@conda//:protobuf",
    ],
)
