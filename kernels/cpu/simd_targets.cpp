#include "kernels/cpu/simd_targets.h"

#include <hwy/targets.h>
#include <strings.h>

namespace botrys::kernels {

std::vector<std::string> simd_targets() {
  std::vector<std::string> names;
  for (const auto target : hwy::SupportedAndGeneratedTargets()) names.emplace_back(hwy::TargetName(target));
  return names;
}

bool cap_simd_target(const std::string& name) {
  hwy::SetSupportedTargetsForTest(0);
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    if (strcasecmp(name.c_str(), hwy::TargetName(target)) != 0) continue;
    hwy::SetSupportedTargetsForTest(hwy::SupportedTargets() &
                                    ~(target - 1));  // Better targets have lower bits.
    return true;
  }
  return name.empty();
}

}  // namespace botrys::kernels
