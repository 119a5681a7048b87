package(default_visibility = ["//bench:__subpackages__"])

cc_library(
    name = "race",
    srcs = ["race.cc"],
    hdrs = ["race.h"],
)

cc_library(
    name = "harness",
    srcs = [
        "engine_run.cc",
        "problem.cc",
    ],
    hdrs = [
        "counts.h",
        "engine_run.h",
        "problem.h",
    ],
    deps = [
        ":race",
        "//base",
        "//engine:device",
        "//engine/graph",
        "//engine/model",
        "//engine/tensor",
        "//kernels/cpu",
        "//workloads",
        "@conda//:absl",
    ],
)

# Apart from the harness, since it defines flags.
cc_library(
    name = "options",
    srcs = ["options.cc"],
    hdrs = ["options.h"],
    deps = [
        ":harness",
        "//base",
        "//workloads",
        "@conda//:absl",
    ],
)

cc_library(
    name = "floor",
    srcs = [
        "cpu_peak.cc",
        "floor.cc",
        "memory_run.cc",
    ],
    hdrs = [
        "cpu_peak.h",
        "floor.h",
        "memory_run.h",
    ],
    deps = [
        ":race",
        "//base",
        "//engine/cpu/threads",
        "//kernels/cpu",
        "//kernels/cpu/amx",
        "//kernels/layers",
        "//workloads",
        "@conda//:absl",
    ],
)

cc_binary(
    name = "cpu_bench",
    srcs = [
        "cpu_bench.cc",
        "onednn_run.cc",
        "onednn_run.h",
        "scaling.cc",
        "scaling.h",
        "table.cc",
        "table.h",
    ],
    deps = [
        ":floor",
        ":harness",
        ":options",
        ":race",
        "//engine/cpu",
        "//engine/cpu:cpu_model",
        "//engine/cpu/threads",
        "//engine/tensor",
        "//kernels/cpu",
        "//kernels/layers",
        "@conda//:onednn",
    ],
)
