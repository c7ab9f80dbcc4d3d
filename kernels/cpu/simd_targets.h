// The instruction sets that the CPU kernels choose from at run time.
#pragma once

#include <string>
#include <vector>

namespace botrys::kernels {

/// The targets that this build can run on this machine, the one in use first.
std::vector<std::string> simd_targets();

/// Keeps the process to this target (in any letter case) and lesser ones; an empty name lifts the cap.
/// Returns false if the machine has no such target. No kernel may be running.
bool cap_simd_target(const std::string& name);

}  // namespace botrys::kernels
