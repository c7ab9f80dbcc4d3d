#include "host/io/mapping_guard.h"

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdint>
#include <mutex>

namespace botrys {

// Slots form a list that only grows, so the signal handler can read it without a lock. A free one has the
// size 0.
struct MappingGuard::Slot {
  std::atomic<const char*> begin = nullptr;
  std::atomic<std::size_t> size = 0;
  Slot* next = nullptr;
};

namespace {

std::atomic<MappingGuard::Slot*> first_slot = nullptr;
std::mutex slot_mutex;
struct sigaction previous_bus_action {};
std::size_t page_bytes = 0;

void handle_bus_error(int signal, siginfo_t* info, void* context) {
  for (const MappingGuard::Slot* slot = first_slot; slot != nullptr && info->si_code > 0; slot = slot->next) {
    const std::size_t size = slot->size;
    const char* begin = slot->begin;
    const std::size_t offset =
        reinterpret_cast<std::uintptr_t>(info->si_addr) - reinterpret_cast<std::uintptr_t>(begin);
    if (offset >= size) continue;
    const std::size_t page_offset = offset / page_bytes * page_bytes;
    if (mmap(const_cast<char*>(begin) + page_offset, size - page_offset, PROT_READ,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED)
      return;
  }
  if ((previous_bus_action.sa_flags & SA_SIGINFO) != 0)
    return previous_bus_action.sa_sigaction(signal, info, context);
  sigaction(SIGBUS, &previous_bus_action, nullptr);
  std::raise(SIGBUS);
}

}  // namespace

MappingGuard::MappingGuard(std::string_view mapping) {
  const std::scoped_lock lock(slot_mutex);
  if (first_slot == nullptr) {
    page_bytes = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
    struct sigaction action {};
    action.sa_sigaction = handle_bus_error;
    action.sa_flags = SA_SIGINFO;
    sigaction(SIGBUS, &action, &previous_bus_action);
  }
  slot_ = first_slot;
  while (slot_ != nullptr && slot_->size != 0) slot_ = slot_->next;
  if (slot_ == nullptr) {
    slot_ = new Slot{.next = first_slot};
    first_slot = slot_;
  }
  slot_->begin = mapping.data();
  slot_->size = mapping.size();
}

MappingGuard::~MappingGuard() { slot_->size = 0; }

}  // namespace botrys
