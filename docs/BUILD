# Tests check that these name every flag and metric.
filegroup(
    name = "server_manual",
    srcs = [
        "http.md",
        "model-folder.md",
        "monitoring.md",
        "overload.md",
        "security.md",
        "server.md",
    ],
    visibility = ["//tests/service:__pkg__"],
)
