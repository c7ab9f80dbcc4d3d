// A device, as the host code sees it.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kernels/centroids.h"
#include "kernels/interface/kmeans.h"
#include "kernels/mixtures.h"

namespace botrys::kernels {

/// Carries blocks of bytes to a device through two slots, so that one travels while the other is in use.
class Conveyor {
 public:
  virtual ~Conveyor() = default;

  /// Host memory to fill. The slot's last block must be out of use.
  virtual void* stage(int slot) = 0;

  /// It does not wait.
  virtual void send(int slot, Index bytes) = 0;

  /// Waits, and gives the block's place on the device.
  virtual const void* arrival(int slot) = 0;
};

/// Work that nothing limits but one of a device's rates. A multiply-add is two operations.
class PeakProbe {
 public:
  virtual ~PeakProbe() = default;

  /// Each takes some milliseconds, waits for its end, and returns how many bytes or operations it took.
  virtual double read_memory() = 0;
  virtual double multiply_floats() = 0;
  virtual double multiply_codes() = 0;  ///< In the low precision of the k-means filter.
};

class Backend {
 public:
  virtual ~Backend() = default;

  /// "cpu" or "cuda:N".
  virtual std::string name() const = 0;

  /// The memory that an engine for this problem takes on this device, beside the caller's data.
  virtual Index estimate_kmeans_bytes(const KMeansProblem& problem) const = 0;

  /// The problem must outlive the engine.
  virtual std::unique_ptr<KMeansShard> make_kmeans_engine(const KMeansProblem& problem) = 0;
  virtual std::unique_ptr<PairEngine> pair_engine(const PairProblem& problem) = 0;

  /// For Ward's, centroid and median linkage on Euclidean distances.
  virtual std::unique_ptr<ClusterEngine> centroid_engine(CentroidProblem problem) = 0;

  /// The memory that one plan of a batch takes on this device.
  virtual Index mixture_bytes(const MixturePlan& plan, Index rows) const = 0;
  virtual std::unique_ptr<MixtureEngine> mixture_engine(const MixtureProblem& problem) = 0;

  /// For blocks of at most this size.
  virtual std::unique_ptr<Conveyor> conveyor(Index bytes) = 0;

  /// It reads an array of this size.
  virtual std::unique_ptr<PeakProbe> peak_probe(Index bytes) = 0;
};

class GpuBackend : public Backend {
 public:
  virtual Index free_bytes() const = 0;

  /// Makes this GPU the calling thread's, and this backend's stream the owner of the thread's allocations.
  virtual void activate() const = 0;

  /// Memory on this GPU, which may outlive the backend.
  virtual std::shared_ptr<void> allocate(Index byte_count) const = 0;

  /// From host memory to this GPU's. It waits for the copy.
  virtual void upload(void* destination, const void* source, Index byte_count) const = 0;

  // In the calls below, `rows` is this GPU's memory.

  /// A row-major copy on this GPU, in the same element type.
  virtual std::shared_ptr<void> pack_rows(const TypedMatrixView& rows) const = 0;

  /// To row-major host memory, in the same element type.
  virtual void download(const TypedMatrixView& rows, void* out) const = 0;

  /// Copies the rows `row_indices` to host memory, as float64 if that is their type and otherwise as float32.
  virtual void gather(const RowMatrix& rows, std::span<const Index> row_indices, void* out) const = 0;

  /// Item i covers some of column i % cols.
  virtual std::vector<Magnitudes> magnitudes(const RowMatrix& rows, Index row_count) const = 0;

  /// One UnitScale for each row, on this GPU. A row of zeros then reads as NaN.
  virtual std::shared_ptr<void> compute_unit_scales(const RowMatrix& rows, Index row_count) const = 0;

  /// Writes row_count x center count Euclidean distances to this GPU's memory. `centers` is host memory.
  virtual void compute_center_distances(const RowMatrix& rows, Index row_count,
                                        std::span<const double> centers, double* distances) const = 0;
};

struct GpuDescription {
  std::string model;
  int capability = 0;  ///< 90 for 9.0.
  int multiprocessors = 0;
  Index memory = 0;
  std::string problem;  ///< Why it cannot be used; empty if it can.
};

/// The CUDA module's one export is a function of this name that returns its CudaModule.
inline constexpr const char* kCudaEntryPoint = "botrys_cuda_module";

/// Copies within host memory, on all of the caller's threads.
using CopyBytes = std::function<void(void* to, const void* from, Index bytes)>;

class CudaModule {
 public:
  virtual ~CudaModule() = default;

  /// Throws DeviceError with the reason if there is no driver or no GPU.
  virtual std::vector<GpuDescription> gpus() const = 0;

  /// Of the calling thread. Errors are ignored, because a destructor calls the second.
  virtual int get_current_device() const = 0;
  virtual void set_current_device(int ordinal) const noexcept = 0;

  /// All work goes on the caller's stream, if there is one. Throws if a trial kernel does not run.
  virtual std::unique_ptr<GpuBackend> open(int ordinal, std::optional<void*> stream,
                                           CopyBytes copy) const = 0;
};

}  // namespace botrys::kernels
