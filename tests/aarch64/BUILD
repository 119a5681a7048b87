# Not a GoogleTest, so that Abseil is the only library that it needs for Arm.
cc_binary(
    name = "check_kernels",
    testonly = True,
    srcs = ["check_kernels.cc"],
    deps = [
        "//engine/testing/cases",
        "//engine/testing/cpu",
        "//kernels/cpu",
        "@conda//:absl",
    ],
)
