cc_binary(
    name = "service",
    testonly = True,
    srcs = [
        "batching.cc",
        "layers.cc",
        "main.cc",
        "modes.h",
        "overhead.cc",
    ],
    # As in qconv_server, so that the bare echo has the same allocator.
    malloc = "//server:use_mimalloc",
    deps = [
        "//base",
        "//bench:harness",
        "//client",
        "//engine",
        "//engine/cpu",
        "//engine/opencl",
        "//proto:conv_service",
        "//proto/convert",
        "//proto/convert:model_file",
        "//tests/client:server_process",
        "//workloads",
        "@conda//:absl",
        "@conda//:grpc++",
    ],
)
