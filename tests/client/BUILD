package(default_testonly = True)

cc_library(
    name = "shell",
    srcs = ["shell.cc"],
    hdrs = ["shell.h"],
    deps = [
        "//base:read_file",
        "//client/cli:files",
        "@conda//:absl",
        "@conda//:gtest_main",
    ],
)

cc_library(
    name = "with_server",
    hdrs = ["with_server.h"],
    deps = [
        ":shell",
        "//server",
        "@conda//:gtest_main",
    ],
)

cc_library(
    name = "doubler",
    hdrs = ["doubler.h"],
    deps = ["//client"],
)

cc_library(
    name = "server_process",
    srcs = ["server_process.cc"],
    hdrs = ["server_process.h"],
    data = ["//server:qconv_server"],
    visibility = ["//bench/service:__pkg__"],
    deps = ["@conda//:absl"],
)

cc_test(
    name = "credentials_test",
    srcs = ["credentials_test.cc"],
    data = ["//client:qconv"],
    deps = [
        ":doubler",
        ":server_process",
        ":shell",
        "//client/cli:npy",
        "@conda//:crypto",
    ],
)

cc_test(
    name = "replicas_test",
    srcs = ["replicas_test.cc"],
    deps = [
        ":doubler",
        ":server_process",
        "@conda//:gtest_main",
    ],
)

cc_test(
    name = "cli_test",
    size = "small",
    srcs = ["cli_test.cc"],
    data = ["//client:qconv"],
    deps = [
        ":with_server",
        "//client/cli:npy",
        "//proto:conv_service",
    ],
)

cc_test(
    name = "library_test",
    srcs = ["library_test.cc"],
    deps = [
        ":doubler",
        ":with_server",
        "//client",
        "//client:verify",
    ],
)

cc_test(
    name = "sharing_test",
    srcs = ["sharing_test.cc"],
    deps = [
        "//client",
        "//tests/support:test_server",
        "@conda//:absl",
        "@conda//:gtest_main",
    ],
)

genrule(
    name = "readme_example_gen",
    srcs = ["//:README.md"],
    outs = ["readme_example.cc"],
    cmd = "sed -n '/^```cpp$$/,/^```$$/{/^```/!p}' $< > $@",
)

cc_binary(
    name = "readme_example",
    srcs = ["readme_example.cc"],
    deps = ["//client"],
)

cc_test(
    name = "programs_test",
    srcs = ["programs_test.cc"],
    data = [
        ":readme_example",
        "//:README.md",
        "//client/demo",
    ],
    deps = [
        ":with_server",
        "//base:read_file",
        "//client/pictures",
    ],
)

cc_test(
    name = "run_script_test",
    size = "small",
    srcs = ["run_script_test.cc"],
    data = ["//:run"],
    deps = [":shell"],
)

cc_test(
    name = "load_test",
    srcs = ["load_test.cc"],
    data = ["//client:qconv"],
    deps = [
        ":with_server",
        "//client/cli:npy",
        "//engine/testing:fakes",
        "//proto:load_report",
    ],
)
