// With BOTRYS_TEST_NO_TABLES set, small inputs go to the engines that large ones take.
#include <cstdlib>

#include "host/pairs/space.h"

namespace botrys::test {
namespace {

bool obey_environment() noexcept {
  forbid_tables(std::getenv("BOTRYS_TEST_NO_TABLES") != nullptr);  // NOLINT(concurrency-mt-unsafe)
  return true;
}

[[maybe_unused]] const bool kObeyed = obey_environment();

}  // namespace
}  // namespace botrys::test
