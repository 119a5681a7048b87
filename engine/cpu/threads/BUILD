package(default_visibility = [
    "//bench:__subpackages__",
    "//engine/cpu:__subpackages__",
    "//engine/opencl:__subpackages__",
    "//engine/testing:__subpackages__",
])

cc_library(
    name = "threads",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//base:cgroup",
        "//engine/support",
        "//kernels/cpu",
        "//kernels/reference",
        "@conda//:absl",
    ],
)

cc_test(
    name = "threads_test",
    srcs = ["host_test.cc"],
    deps = [
        ":threads",
        "//engine/support",
        "@conda//:gtest_main",
    ],
)
