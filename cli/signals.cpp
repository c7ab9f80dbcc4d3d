#include "cli/signals.h"

#include <atomic>
#include <csignal>
#include <initializer_list>

#include "cli/terminal.h"

namespace botrys::cli {
namespace {

std::atomic<bool> deferring = false;
std::atomic<int> pending = 0;

void die_by(int signal) {
  clear_progress();
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void on_signal(int signal) {
  if (deferring) {
    pending = signal;
  } else {
    die_by(signal);
  }
}

}  // namespace

void handle_signals() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) {
    struct sigaction action {
    }, old{};
    action.sa_handler = on_signal;  // Without SA_RESTART, so that it ends a wait for a pipe.
    if (sigaction(signal, nullptr, &old) == 0 && old.sa_handler != SIG_IGN)
      sigaction(signal, &action, nullptr);  // As nohup asks.
  }
  std::signal(SIGXFSZ, SIG_IGN);  // A file size limit then fails the write, as a full disk does.
}

DeferSignals::DeferSignals() { deferring = true; }

DeferSignals::~DeferSignals() {
  deferring = false;
  if (pending != 0) die_by(pending);
}

bool interrupted() { return pending != 0; }

}  // namespace botrys::cli
