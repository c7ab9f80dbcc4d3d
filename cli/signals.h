// Ctrl-C and its kin end the process at once, except that a file being written is removed first.
#pragma once

namespace botrys::cli {

void handle_signals();

/// While one exists a signal is only noted, for interrupted() to see. It takes effect when this one ends.
class DeferSignals {
 public:
  DeferSignals();
  DeferSignals(const DeferSignals&) = delete;
  DeferSignals& operator=(const DeferSignals&) = delete;
  ~DeferSignals();
};

bool interrupted();

}  // namespace botrys::cli
