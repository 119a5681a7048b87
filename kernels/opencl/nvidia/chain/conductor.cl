// The warp of a work group that fetches its tickets and waits for their inputs,
// while the others load weights or compute.
//
// OpenCL does not promise that a launch's work groups run at once. But tickets
// are handed out in the order of the stages, so a work group only ever waits
// for tickets that running work groups hold.

typedef struct {
  // Of this turn and the next.
  Stage stages[2];
  uint tickets[2];
  // Per worker, the sums of its quads.
  int4 sums[kWorkerWarps][4][32];
  int4 tables[kWorkerWarps][kTileTables][kTileChannels / 4];
  uint4 lookups[2 * 256 / 16];
  uint end_tickets[kMaxStages];
  ulong tensors[kMaxTensors + 1];
} Group;

// All work items meet twice in a turn: when the stage is known, by when the
// last turn's outputs are stored, and when its inputs are ready.
INLINE void Meet(void) { __asm__ volatile("barrier.sync 1;" ::: "memory"); }

INLINE void MeetWorkers(void) {
  __asm__ volatile("barrier.sync 2, %0;" ::"n"(kWorkers) : "memory");
}

// In the count of done tickets, it ends every wait.
#define GIVEN_UP 0x80000000U

// Returns a count of done tickets of at least `awaited`, whose outputs this
// work group then sees.
INLINE uint AwaitTickets(global ChainState* state, uint awaited) {
  uint done = 0;
  ROLL for (uint polls = 0; done < awaited; ++polls) {
    if (polls == kMostPolls) atomic_or(state->done_tickets, GIVEN_UP);
    __asm__ volatile("ld.acquire.gpu.global.u32 %0, [%1];"
                     : "=r"(done)
                     : "l"(state->done_tickets)
                     : "memory");
  }
  return done;
}

INLINE void CountDone(global ChainState* state) {
  __asm__ volatile(
      "red.release.gpu.global.add.u32 [%0], 1;" ::"l"(state->done_tickets)
      : "memory");
}

INLINE void NoteStart(global ChainState* state, uint stage) {
  uint now;
  __asm__ volatile("mov.u32 %0, %%globaltimer_lo;" : "=r"(now));
  ((global uint*)(state + 1))[stage] = now;
}

// The last work group to leave resets the counters.
INLINE void Leave(global ChainState* state, uint end_stage) {
  uint earlier;
  __asm__ volatile("atom.acq_rel.gpu.global.add.u32 %0, [%1], 1;"
                   : "=r"(earlier)
                   : "l"(state->finished_groups)
                   : "memory");
  if (earlier + 1 != get_num_groups(0)) return;
  NoteStart(state, end_stage);
  if (atomic_xchg(state->done_tickets, 0) & GIVEN_UP) state->failed = 1;
  state->next_ticket[0] = 0;
  state->finished_groups[0] = 0;
}

INLINE uint TakeTicket(global ChainState* state) {
  uint ticket = 0;
  if (Lane() == 0) ticket = atomic_inc(state->next_ticket);
  return FromFirstLane(ticket);
}

// The launch's stages begin at `first_stage`.
INLINE void Conduct(local Group* group, global const Stage* stages,
                    uint first_stage, global ChainState* state) {
  uint index = 0;
  uint done = 0;
  ROLL for (uint turn = 0;; ++turn) {
    const uint ticket = TakeTicket(state);
    // The work group's tables are filled in meanwhile.
    if (turn == 0) Meet();
    while (ticket >= group->end_tickets[index]) ++index;
    local Stage* stage = &group->stages[turn % 2];
    if (Lane() < sizeof(Stage) / 16) {
      ((local uint4*)stage)[Lane()] =
          ((global const uint4*)&stages[first_stage + index])[Lane()];
    }
    group->tickets[turn % 2] = ticket;
    Meet();

    if (turn > 0 && Lane() == 0) CountDone(state);
    if (stage->kind == kEndStage) break;
    if (done < stage->awaited) done = AwaitTickets(state, stage->awaited);
    Meet();
    if (ticket == stage->first_ticket) NoteStart(state, first_stage + index);
  }
  if (Lane() == 0) Leave(state, first_stage + index);
}
