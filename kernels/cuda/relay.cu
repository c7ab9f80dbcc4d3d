#include <algorithm>

#include "kernels/cuda/relay.cuh"
#include "kernels/cuda/tuning.cuh"

namespace botrys::kernels::cuda {
namespace {

Index piece_of(Index bytes) {
  return std::clamp(round_up(bytes / 4, 4096), tuning::kLeastRelayedBytes / 2, tuning::kRelaySlotBytes);
}

}  // namespace

Relay::Relay(cudaStream_t stream, CopyBytes copy) : stream_(stream), copy_(std::move(copy)) {
  for (Slot& slot : slots_) {
    slot.bytes = allocate(Memory::pinned, tuning::kRelaySlotBytes);
    cudaEvent_t event = nullptr;
    check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    slot.travelled.reset(event);
  }
}

void Relay::travel(const Slot& slot, void* to, const void* from, Index bytes, cudaMemcpyKind way) const {
  check(cudaMemcpyAsync(to, from, bytes, way, stream_));
  check(cudaEventRecord(slot.travelled.get(), stream_));
}

void Relay::upload(char* to, const char* from, Index bytes) const {
  const Index piece = piece_of(bytes);
  for (Index at = 0; at < bytes; at += piece) {
    const Slot& slot = slots_[at / piece % 2];
    check(cudaEventSynchronize(slot.travelled.get()));
    copy_(slot.bytes.get(), from + at, lesser(piece, bytes - at));
    travel(slot, to + at, slot.bytes.get(), lesser(piece, bytes - at), cudaMemcpyHostToDevice);
  }
}

void Relay::download(char* to, const char* from, Index bytes) const {
  const Index piece = piece_of(bytes);
  for (Index at = -piece; at < bytes; at += piece) {
    if (const Index next = at + piece; next < bytes) {
      const Slot& slot = slots_[next / piece % 2];
      travel(slot, slot.bytes.get(), from + next, lesser(piece, bytes - next), cudaMemcpyDeviceToHost);
    }
    if (at < 0) continue;
    const Slot& slot = slots_[at / piece % 2];
    check(cudaEventSynchronize(slot.travelled.get()));
    copy_(to + at, slot.bytes.get(), lesser(piece, bytes - at));
  }
}

}  // namespace botrys::kernels::cuda
