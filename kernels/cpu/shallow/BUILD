cc_library(
    name = "shallow",
    srcs = [
        "depthwise_words.h",
        "flat_depthwise.cc",
        "line.h",
        "slide.cc",
        "small_groups.cc",
        "stream.cc",
    ],
    hdrs = ["shallow.h"],
    copts = [
        "-O3",
        "-fomit-frame-pointer",
        "-march=x86-64-v4",
        "-mavx512vnni",
    ],
    visibility = ["//kernels/cpu:__pkg__"],
    deps = ["//kernels/cpu:simd"],
)
