package(default_visibility = ["//server:__subpackages__"])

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
    name = "server",
    srcs = [
        "listen_address.cc",
        "listen_address.h",
        "server.cc",
    ],
    hdrs = ["server.h"],
    visibility = [
        "//bench:__subpackages__",
        "//client:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//base",
        "//engine",
        "//engine:device",
        "//engine:options",
        "//engine/cpu",
        "//engine/opencl",
        "//proto:health",
        "//server/admission",
        "//server/auth",
        "//server/http",
        "//server/inference",
        "//server/monitoring",
        "//server/repository",
        "//server/repository:options",
        "//server/rpc",
        "//server/shared_memory",
        "//server/shared_memory:options",
        "//server/transport",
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
    deps = [
        "//server/memory:heap",
        "@conda//:mimalloc",
    ],
    alwayslink = True,
)

cc_binary(
    name = "qconv_server",
    srcs = [
        "qconv_server.cc",
        "stop_signal.cc",
        "stop_signal.h",
    ],
    # The sanitizer configs override this with --custom_malloc.
    malloc = ":use_mimalloc",
    visibility = ["//:__subpackages__"],
    deps = [
        ":environment_flags",
        ":server",
        "//base",
        "//base:printable",
        "//server/memory",
        "//server/monitoring",
        "@conda//:absl",
    ],
)
