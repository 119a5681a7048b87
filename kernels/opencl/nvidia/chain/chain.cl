// Runs many layers in one launch. A small layer takes less time than a launch
// does, so the work groups stay, and take the stages of stage.h in turn. The
// same code serves every layer, which keeps it in the caches.

#define FOR_TENSORS(f)                                                      \
  f(0) f(1) f(2) f(3) f(4) f(5) f(6) f(7) f(8) f(9) f(10) f(11) f(12) f(13) \
      f(14) f(15)
#define TENSOR_PARAMETER(i) global uchar *tensor##i,
#define LIST_TENSOR(i) group.tensors[i] = (ulong)tensor##i;

INLINE void Work(local Group* group, global const uchar* constants) {
  ROLL for (uint turn = 0;; turn ^= 1) {
    Meet();
    local const Stage* stage = &group->stages[turn];
    if (stage->kind == kEndStage) return;
    if ((stage->has_first_table | stage->has_last_table) &&
        get_local_id(0) < 32) {
      COPY("ca", (uint)(size_t)&group->lookups[Lane()],
           constants + stage->lookups + 16 * Lane(), 16);
    }
    const uint ticket = group->tickets[turn] - stage->first_ticket;
    if (stage->kind == kConvStage) {
      Convolve(group, stage, constants, ticket);
    } else if (stage->kind <= kMaxStage) {
      CopyOrPool(group, stage, ticket);
    } else if (stage->kind == kOrderedMeanStage) {
      AverageInOrder(group, stage, ticket);
    } else {
      Average(group, stage, ticket);
    }
  }
}

kernel __attribute__((reqd_work_group_size(kChainItems, 1, 1))) void run(
    FOR_TENSORS(TENSOR_PARAMETER) global const uchar* constants,
    global const Stage* stages, global ChainState* state, int first_stage,
    int stage_count) {
  local Group group;
  if (UniformWarp() == kWorkerWarps) {
    Conduct(&group, stages, first_stage, state);
    return;
  }
  for (int i = get_local_id(0); i < stage_count; i += kWorkers)
    group.end_tickets[i] = stages[first_stage + i].end_ticket;
  if (get_local_id(0) == 0) {
    FOR_TENSORS(LIST_TENSOR)
    group.tensors[kConstantsTensor] = (ulong)constants;
  }
  Meet();
  Work(&group, constants);
}
