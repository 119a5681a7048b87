package(default_visibility = ["//server:__subpackages__"])

cc_library(
    name = "quota",
    hdrs = ["quota.h"],
    deps = [
        "//engine",
        "@conda//:absl",
    ],
)

cc_library(
    name = "wire",
    srcs = ["wire.cc"],
    hdrs = ["wire.h"],
    visibility = [
        "//server:__subpackages__",
        "//tests/fuzz:__pkg__",
    ],
    deps = [
        "//base",
        "@conda//:absl",
        "@conda//:grpc++",
    ],
)

cc_library(
    name = "tokens",
    srcs = ["tokens.cc"],
    hdrs = [
        "security_options.h",
        "tokens.h",
    ],
    deps = [
        "//base",
        "@conda//:absl",
        "@conda//:crypto",
    ],
)

cc_library(
    name = "credentials",
    srcs = ["credentials.cc"],
    hdrs = ["credentials.h"],
    visibility = ["//tests:__pkg__"],
    deps = [
        ":tokens",
        "//base",
        "@conda//:absl",
        "@conda//:grpc++",
        "@conda//:ssl",
    ],
)

cc_library(
    name = "environment_flags",
    srcs = ["environment_flags.cc"],
    hdrs = ["environment_flags.h"],
    deps = [
        "//base",
        "@conda//:absl",
    ],
)

cc_library(
    name = "log",
    srcs = ["log.cc"],
    hdrs = ["log.h"],
    deps = [
        "//base:printable",
        "@conda//:absl",
        "@conda//:protobuf",
    ],
)

cc_library(
    name = "metrics",
    srcs = ["metrics.cc"],
    hdrs = ["metrics.h"],
    deps = [
        ":quota",
        "//base",
        "//engine",
        "@conda//:absl",
        "@conda//:prometheus",
    ],
)

cc_library(
    name = "call_record",
    srcs = ["call_record.cc"],
    hdrs = [
        "call_record.h",
        "log_throttle.h",
    ],
    deps = [
        ":log",
        ":metrics",
        ":tokens",
        "//engine",
        "@conda//:absl",
        "@conda//:grpc++",
    ],
)

cc_library(
    name = "warm_up",
    srcs = ["warm_up.cc"],
    hdrs = ["warm_up.h"],
    deps = [
        "//base",
        "//engine",
        "//engine/graph",
        "@conda//:absl",
    ],
)

cc_library(
    name = "transport",
    srcs = [
        "call_watch.cc",
        "raw_service.cc",
        "rpc_status.cc",
        "transport.cc",
    ],
    hdrs = [
        "call_limits.h",
        "call_watch.h",
        "exchange.h",
        "raw_service.h",
        "rpc_status.h",
        "transport.h",
    ],
    deps = [
        ":call_record",
        ":quota",
        ":wire",
        "//engine",
        "//proto:rpc_status",
        "@conda//:absl",
        "@conda//:grpc++",
    ],
)

cc_library(
    name = "requests",
    hdrs = ["requests.h"],
    deps = [
        ":transport",
        ":wire",
        "//base",
        "//engine",
        "//proto/convert",
        "@conda//:absl",
        "@conda//:protobuf",
    ],
)

cc_library(
    name = "computation",
    srcs = ["computation.cc"],
    hdrs = ["computation.h"],
    deps = [
        ":transport",
        "//base",
        "//engine",
        "//engine/graph",
        "//server/shared_memory",
        "@conda//:absl",
        "@conda//:grpc++",
    ],
)

cc_library(
    name = "conv_service",
    srcs = [
        "catalog_rpcs.cc",
        "model_loader.cc",
        "run_rpcs.cc",
    ],
    hdrs = [
        "conv_service.h",
        "model_loader.h",
    ],
    deps = [
        ":computation",
        ":requests",
        ":transport",
        ":warm_up",
        ":wire",
        "//base",
        "//base:id_form",
        "//engine",
        "//engine/graph",
        "//proto:conv_service",
        "//proto/convert",
        "//proto/convert:model_file",
        "//proto/convert:model_id",
        "//server/shared_memory",
        "@conda//:absl",
        "@conda//:grpc++",
    ],
)

cc_library(
    name = "server",
    srcs = ["server.cc"],
    hdrs = ["server.h"],
    visibility = [
        "//bench:__subpackages__",
        "//client:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        ":call_record",
        ":conv_service",
        ":credentials",
        ":metrics",
        ":tokens",
        ":transport",
        "//base",
        "//engine",
        "//engine:device",
        "//engine:options",
        "//engine/cpu",
        "//engine/opencl",
        "//proto:health",
        "//server/inference",
        "//server/shared_memory",
        "//server/shared_memory:options",
        "@conda//:absl",
        "@conda//:grpc++",
        "@conda//:grpc++_reflection",
    ],
)

cc_library(
    name = "use_mimalloc",
    srcs = ["use_mimalloc.cc"],
    visibility = [
        "//bench:__subpackages__",
        "//client/demo:__pkg__",
    ],
    deps = ["@conda//:mimalloc"],
    alwayslink = True,
)

cc_binary(
    name = "qconv_server",
    srcs = ["qconv_server.cc"],
    # The sanitizer configs override this with --custom_malloc.
    malloc = ":use_mimalloc",
    visibility = ["//:__subpackages__"],
    deps = [
        ":environment_flags",
        ":log",
        ":server",
        "//base",
        "//base:printable",
        "@conda//:absl",
    ],
)

cc_test(
    name = "wire_test",
    size = "small",
    srcs = ["wire_test.cc"],
    deps = [
        ":wire",
        "//proto:conv_service",
        "@conda//:gtest_main",
    ],
)

cc_test(
    name = "log_test",
    size = "small",
    srcs = ["log_test.cc"],
    deps = [
        ":call_record",
        ":log",
        "@conda//:gtest_main",
    ],
)
