load("//kernels/opencl/portable:family.bzl", "kernel_family")

kernel_family(
    name = "detection",
    programs = {
        "kDecodeBoxesCl": "decode_boxes.cl",
        "kSuppressBoxesCl": "suppress_boxes.cl",
    },
)
