cc_binary(
    name = "worker",
    srcs = ["worker.cc"],
    deps = [
        "//base",
        "//bench:harness",
        "//bench/workers:commands",
        "//bench/workers:devices",
        "//engine/cpu",
        "//engine/opencl",
        "//engine/support",
        "//workloads",
        "@conda//:absl",
    ],
)
