// libFuzzer's entry to the readers. The first byte picks the options, and the rest is the file.
#include <botrys/botrys.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using Structure = botrys::SelectOptions::Structure;
  static botrys::Context context(
      {.device = {botrys::Device::Kind::cpu}, .threads = 1, .memory_limit = 1 << 28});
  static const int file = memfd_create("input", 0);
  if (size == 0) return 0;
  if (ftruncate(file, 0) != 0 || pwrite(file, data + 1, size - 1, 0) < 0) std::abort();

  botrys::SelectOptions options;
  options.structure = static_cast<Structure>(data[0] % 4);
  if (options.structure <= Structure::coordinates) {
    options.metric = botrys::Metric::parse(data[0] / 4 % 4 == 0   ? "gower"
                                           : data[0] / 4 % 4 == 1 ? "jaccard"
                                                                  : "euclidean");
    options.missing = static_cast<botrys::Missing>(data[0] / 16 % 6);
  }
  try {
    const botrys::Dataset dataset =
        botrys::load(context, "/proc/self/fd/" + std::to_string(file), {}, options);
    botrys::write_labels(context, "/dev/null", dataset, std::vector<botrys::Label>(dataset.rows()));
    if (dataset.rows() < 50) botrys::distance_matrix(context, dataset.pairs());
  } catch (const botrys::Error&) {
    return 0;
  }
  return 0;
}
