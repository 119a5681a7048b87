cc_binary(
    name = "worker",
    srcs = ["worker.cc"],
    deps = [
        "//base",
        "//bench:harness",
        "//engine/cpu",
        "//engine/opencl",
        "//engine/support",
        "//workloads",
        "@conda//:absl",
    ],
)
