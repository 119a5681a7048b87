// Mean, on reduce.cl. The loops are MeanLoops, and an octet lies along the
// innermost loop of the outputs.

#define LOOPS_PARAMETERS(name)                                              \
  int name##_count0, int name##_step0, int name##_count1, int name##_step1, \
      int name##_count2, int name##_step2, int name##_count3, int name##_step3
#define ITEM_LANES (IN_ORDER ? 1u : 8u)
#define OF_LOOPS(field) ((uint4)(field##0, field##1, field##2, field##3))

__kernel __attribute__((reqd_work_group_size(WORK_ITEMS, 1, 1))) void run(
    __global const uchar* restrict input, __global uchar* restrict output,
    int octets, int slice_bits, REDUCER_PARAMETERS, int image_elements,
    LOOPS_PARAMETERS(output), LOOPS_PARAMETERS(tap)) {
  __local int8 sums[AVERAGE_BYTES ? WORK_ITEMS : 1];
  const struct Reducer reducer = {REDUCER_FIELDS};
  const struct Share share = ShareOf(octets, slice_bits);
  const uint row = share.octet / CeilDiv(output_count3, ITEM_LANES);
  const uint column =
      (share.octet - row * CeilDiv(output_count3, ITEM_LANES)) * ITEM_LANES;
  const uint plane = row / output_count2;
  const uint block = plane / output_count1;
  const struct Walk walk = {
      .counts = OF_LOOPS(tap_count),
      .steps = OF_LOOPS(tap_step),
      .first_tap = block / output_count0 * image_elements +
                   block % output_count0 * output_step0 +
                   plane % output_count1 * output_step1 +
                   row % output_count2 * output_step2 + column * output_step3,
      .lanes = min(output_count3 - column, ITEM_LANES),
      .lane_step = output_step3,
      // Every other step is then a multiple of this count.
      .aligned = output_step3 == 1 && output_count3 % 8 == 0,
      .output = row * output_count3 + column,
      .divisor = tap_count0 * tap_count1 * tap_count2 * tap_count3};
  Reduce(input, output, reducer, walk, share, sums);
}
