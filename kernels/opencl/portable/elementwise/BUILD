load("//kernels/opencl/portable:family.bzl", "kernel_family")

kernel_family(
    name = "elementwise",
    programs = {
        "kBytePairCl": "byte_pair.cl",
        "kCastCl": "cast.cl",
        "kFloatPairCl": "float_pair.cl",
        "kFunctionsCl": "functions.cl",
        "kLookupCl": "lookup.cl",
        "kOperandsCl": "operands.cl",
        "kUnaryCl": "unary.cl",
    },
)
