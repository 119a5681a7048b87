// What one core can do when it does nothing but multiply.

#ifndef QCONV_BENCH_CPU_PEAK_H_
#define QCONV_BENCH_CPU_PEAK_H_

#include <string_view>

#include "kernels/layers/types.h"

namespace qconv::bench {

// Operations a second on inputs of `type`, by the plain instruction sequence of
// `instruction_set`. 0 if it has none.
double MeasureCorePeak(std::string_view instruction_set, DataType type);

}  // namespace qconv::bench

#endif  // QCONV_BENCH_CPU_PEAK_H_
