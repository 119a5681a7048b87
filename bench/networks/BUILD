cc_binary(
    name = "caller",
    srcs = ["caller.cc"],
    deps = [
        "//base",
        "//base:read_file",
        "//bench:race",
        "//bench/workers:commands",
        "//client",
        "//engine/tensor",
        "//proto/convert",
        "@conda//:absl",
    ],
)

cc_binary(
    name = "engine_bench",
    srcs = [
        "engine_bench.cc",
        "network.cc",
        "network.h",
        "network_floor.cc",
        "network_floor.h",
        "profile.cc",
        "profile.h",
    ],
    # The server's allocator, whose huge pages make a difference to the kernels.
    malloc = "//server:use_mimalloc",
    deps = [
        "//base",
        "//bench:floor",
        "//bench:harness",
        "//bench:race",
        "//bench/workers:commands",
        "//bench/workers:devices",
        "//client",
        "//client:verify",
        "//client/cli:files",
        "//engine:device",
        "//engine/cpu",
        "//engine/model",
        "//engine/opencl",
        "//engine/tensor",
        "//kernels/layers",
        "//proto/convert",
        "//proto/convert:model_file",
        "@conda//:absl",
    ],
)
