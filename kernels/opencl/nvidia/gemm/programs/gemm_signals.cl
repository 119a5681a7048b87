// How warps that only load hand buffers to those that only multiply, and get
// them back. Each buffer has two barriers, "full" and "free", with a phase for
// each turn of the ring.

#if LOADER_WARPS
INLINE uint FullSignal(uint signals, uint buffer) {
  return signals + 16 * buffer;
}

INLINE uint FreeSignal(uint signals, uint buffer) {
  return signals + 16 * buffer + 8;
}

INLINE void StartSignals(uint signals) {
  const uint buffer = get_local_id(0);
  if (buffer >= BUFFERS) return;
  __asm__ volatile(
      "mbarrier.init.shared.b64 [%0], %1; mbarrier.init.shared.b64 [%2], %3;" ::
          "r"(FullSignal(signals, buffer)),
      "n"(LOADERS + LOADER_WARPS), "r"(FreeSignal(signals, buffer)),
      "n"(THREADS / 32)
      : "memory");
}

// Once for the whole warp.
INLINE void Signal(uint signal) {
  __asm__ volatile(
      "{ .reg .pred first; setp.eq.u32 first, %1, 0; bar.warp.sync -1;"
      "@first mbarrier.arrive.shared.b64 _, [%0]; }" ::"r"(signal),
      "r"((uint)get_local_id(0) % 32)
      : "memory");
}

// The copies report when they land, and the warp for its plain stores.
INLINE void SignalLoads(uint signal) {
  __asm__ volatile(
      "cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(signal)
      : "memory");
  Signal(signal);
}

INLINE void AwaitSignal(uint signal, uint turn) {
  __asm__ volatile(
      "{ .reg .pred done; again: "
      "mbarrier.try_wait.parity.shared.b64 done, [%0], %1;"
      "@!done bra again; }" ::"r"(signal),
      "r"(turn % 2)
      : "memory");
}
#endif
