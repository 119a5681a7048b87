# Programs include these as "qconv/client.h", beside "qconv/v1/...".
cc_library(
    name = "client",
    srcs = [
        "client.cc",
        "internal/async_call.h",
        "internal/broadcast.cc",
        "internal/broadcast.h",
        "internal/buffer_pool.cc",
        "internal/buffer_pool.h",
        "internal/changes.cc",
        "internal/changes.h",
        "internal/channel.cc",
        "internal/channel.h",
        "internal/connection.cc",
        "internal/connection.h",
        "internal/gather.h",
        "internal/model_resend.cc",
        "internal/model_resend.h",
        "internal/replicas.cc",
        "internal/replicas.h",
        "internal/retries.cc",
        "internal/retries.h",
        "internal/run_attempt.cc",
        "internal/run_attempt.h",
        "internal/sharing.cc",
        "internal/sharing.h",
        "internal/stream_reactor.h",
        "internal/timer.cc",
        "internal/timer.h",
        "run_stream.cc",
        "shared_buffer.cc",
        "tensor.cc",
    ],
    hdrs = [
        "client.h",
        "shared_buffer.h",
        "tensor.h",
    ],
    include_prefix = "qconv",
    linkopts = ["-lrt"],
    visibility = ["//visibility:public"],
    deps = [
        "//base",
        "//base:lasting_openssl",
        "//base:sleep",
        "//base:text_file",
        "//proto:conv_service",
        "//proto:health",
        "//proto:rpc_status",
        "@conda//:absl",
        "@conda//:grpc++",
    ],
    # Nothing in libqconv_client.so refers to these functions.
    alwayslink = True,
)

cc_test(
    name = "client_test",
    size = "small",
    srcs = [
        "client_test.cc",
        "internal/retries_test.cc",
    ],
    deps = [
        ":client",
        "//proto:conv_service",
        "//proto:rpc_status",
        "@conda//:gtest_main",
    ],
)

cc_binary(
    name = "qconv",
    visibility = ["//visibility:public"],
    deps = ["//client/cli:main"],
)

cc_library(
    name = "verify",
    srcs = ["verify.cc"],
    hdrs = ["verify.h"],
    visibility = [
        "//bench/networks:__pkg__",
        "//client:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//base",
        "//engine/model",
        "//engine/tensor",
        "//kernels/layers",
        "//proto:conv_service",
        "//proto/convert",
        "@conda//:absl",
    ],
)

# The client library of the release tarball.
cc_binary(
    name = "libqconv_client.so",
    linkopts = [
        "-Wl,-soname,libqconv_client.so",
        "-Wl,--no-undefined",
    ],
    linkshared = True,
    visibility = ["//:__pkg__"],
    deps = [
        ":client",
        "//proto/convert:model_file",
    ],
)
