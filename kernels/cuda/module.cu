// The entry point of the CUDA module.
#include "kernels/backend.h"
#include "kernels/cuda/kmeans/center_distances.cuh"
#include "kernels/cuda/kmeans/engine.cuh"
#include "kernels/cuda/mixture_engine.cuh"
#include "kernels/cuda/pair_engine.cuh"
#include "kernels/cuda/peak_probe.cuh"
#include "kernels/cuda/transfer.cuh"

namespace botrys::kernels::cuda {
namespace {

constexpr int kLeastCapability = 80;

// It fails if the driver has no code for this GPU.
__global__ void probe_kernel() {}

class CudaBackend final : public GpuBackend {
 public:
  CudaBackend(int ordinal, std::optional<void*> stream, CopyBytes copy)
      : keeper_(ordinal), queue_(ordinal, stream, std::move(copy)) {
    queue_.activate();
    queue_.launch(probe_kernel, 1, 1, 0);
    queue_.wait();
  }

  std::string name() const override { return "cuda:" + std::to_string(queue_.ordinal()); }

  Index free_bytes() const override { return queue_.free_bytes(); }

  void activate() const override { queue_.activate(); }

  Index estimate_kmeans_bytes(const KMeansProblem& problem) const override {
    return estimate_gpu_kmeans_bytes(problem);
  }

  std::unique_ptr<KMeansShard> make_kmeans_engine(const KMeansProblem& problem) override {
    return make_gpu_kmeans_engine(queue_, problem);
  }

  std::unique_ptr<PairEngine> pair_engine(const PairProblem& problem) override {
    return make_pair_engine(queue_, problem);
  }

  std::unique_ptr<ClusterEngine> centroid_engine(CentroidProblem problem) override {
    return make_centroid_engine(queue_, problem);
  }

  Index mixture_bytes(const MixturePlan& plan, Index rows) const override {
    return mixture_plan_bytes(plan, rows);
  }

  std::unique_ptr<MixtureEngine> mixture_engine(const MixtureProblem& problem) override {
    return make_mixture_engine(queue_, problem);
  }

  std::unique_ptr<Conveyor> conveyor(Index bytes) override { return make_conveyor(queue_.ordinal(), bytes); }
  std::unique_ptr<PeakProbe> peak_probe(Index bytes) override { return make_peak_probe(queue_, bytes); }

  std::shared_ptr<void> allocate(Index byte_count) const override {
    queue_.activate();
    Block block = cuda::allocate(Memory::device, byte_count);
    block.get_deleter().stream.reset();  // The caller may use it on any stream.
    return block;
  }
  void upload(void* destination, const void* source, Index byte_count) const override {
    queue_.activate();
    queue_.upload(static_cast<char*>(destination), static_cast<const char*>(source), byte_count);
    queue_.wait();
  }
  std::shared_ptr<void> pack_rows(const TypedMatrixView& rows) const override {
    return make_packed_copy(queue_, rows);
  }
  void download(const TypedMatrixView& rows, void* out) const override { download_rows(queue_, rows, out); }
  void gather(const RowMatrix& rows, std::span<const Index> row_indices, void* out) const override {
    gather_rows(queue_, rows, row_indices, out);
  }
  std::vector<Magnitudes> magnitudes(const RowMatrix& rows, Index row_count) const override {
    return compute_magnitudes(queue_, rows, row_count);
  }
  std::shared_ptr<void> compute_unit_scales(const RowMatrix& rows, Index row_count) const override {
    return cuda::compute_unit_scales(queue_, rows, row_count);
  }
  void compute_center_distances(const RowMatrix& rows, Index row_count, std::span<const double> centers,
                                double* distances) const override {
    cuda::compute_center_distances(queue_, rows, row_count, centers, distances);
  }

 private:
  BlockKeeper keeper_;
  Queue queue_;
};

class Module final : public CudaModule {
 public:
  std::vector<GpuDescription> gpus() const override {
    int driver = 0, count = 0;
    if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0)
      throw DeviceError("no NVIDIA driver is installed");
    check(cudaGetDeviceCount(&count));
    std::vector<GpuDescription> gpus;
    for (int ordinal = 0; ordinal < count; ++ordinal) {
      cudaDeviceProp properties{};
      check(cudaGetDeviceProperties(&properties, ordinal));
      const int capability = 10 * properties.major + properties.minor;
      gpus.push_back({properties.name, capability, properties.multiProcessorCount,
                      static_cast<Index>(properties.totalGlobalMem),
                      capability < kLeastCapability ? "its compute capability is below 8.0" : ""});
    }
    return gpus;
  }

  int get_current_device() const override {
    int ordinal = 0;
    cudaGetDevice(&ordinal);
    return ordinal;
  }
  void set_current_device(int ordinal) const noexcept override { cudaSetDevice(ordinal); }

  std::unique_ptr<GpuBackend> open(int ordinal, std::optional<void*> stream, CopyBytes copy) const override {
    return std::make_unique<CudaBackend>(ordinal, stream, std::move(copy));
  }
};

}  // namespace
}  // namespace botrys::kernels::cuda

extern "C" const botrys::kernels::CudaModule* botrys_cuda_module() {
  static const botrys::kernels::cuda::Module module;
  return &module;
}
