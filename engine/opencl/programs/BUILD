package(default_visibility = ["//engine/opencl:__subpackages__"])

cc_library(
    name = "programs",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    visibility = [
        "//engine/opencl:__subpackages__",
        "//server/repository:__pkg__",
    ],
    deps = [
        "//base",
        "//engine/opencl/runtime",
        "//engine/support",
        "//kernels/opencl:variant",
        "@conda//:absl",
        "@conda//:crypto",
    ],
)

cc_test(
    name = "programs_test",
    srcs = ["disk_cache_test.cc"],
    deps = [
        ":programs",
        "//engine/testing/opencl:test_rig",
    ],
)
