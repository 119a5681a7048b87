package(default_visibility = ["//:__subpackages__"])

cc_library(
    name = "base",
    hdrs = [
        "integers.h",
        "status_macros.h",
        "text.h",
        "version.h",
    ],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "byte_order_mark",
    hdrs = ["byte_order_mark.h"],
)

cc_library(
    name = "cgroup",
    srcs = ["cgroup.cc"],
    hdrs = ["cgroup.h"],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "id_form",
    hdrs = ["id_form.h"],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "lasting_openssl",
    srcs = ["lasting_openssl.cc"],
    deps = ["@conda//:crypto"],
    alwayslink = True,
)

cc_test(
    name = "lasting_openssl_test",
    size = "small",
    srcs = ["lasting_openssl_test.cc"],
    deps = [
        ":lasting_openssl",
        "@conda//:crypto",
        "@conda//:gtest_main",
    ],
)

cc_library(
    name = "printable",
    srcs = ["printable.cc"],
    hdrs = ["printable.h"],
    deps = [
        "@conda//:absl",
        "@conda//:protobuf",
    ],
)

cc_test(
    name = "printable_test",
    size = "small",
    srcs = ["printable_test.cc"],
    deps = [
        ":printable",
        "@conda//:gtest_main",
    ],
)

cc_library(
    name = "read_file",
    srcs = ["read_file.cc"],
    hdrs = ["read_file.h"],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "sleep",
    hdrs = ["sleep.h"],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "text_file",
    srcs = ["text_file.cc"],
    hdrs = ["text_file.h"],
    deps = [
        ":base",
        ":byte_order_mark",
        ":read_file",
        "@conda//:absl",
        "@conda//:protobuf",
    ],
)

cc_test(
    name = "text_file_test",
    size = "small",
    srcs = ["text_file_test.cc"],
    deps = [
        ":text_file",
        "@conda//:gtest_main",
    ],
)

cc_library(
    name = "top_indices",
    hdrs = ["top_indices.h"],
)
