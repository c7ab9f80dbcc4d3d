#include "host/modules.h"

#include <botrys/communicator.h>
#include <dlfcn.h>
#include <fmt/format.h>
#include <unistd.h>

#include <atomic>
#include <filesystem>

#include "host/text.h"

namespace botrys {
namespace {

std::atomic<pid_t> cuda_process = 0;  // The first that opened a GPU.

// A module lies beside this library. Its entry point returns a pointer.
template <class Result, class Failure>
Result* enter(std::string_view name, const char* entry_point, int scope) {
  static const char anchor = 0;
  Dl_info self{};
  dladdr(&anchor, &self);
  const auto path = std::filesystem::path(self.dli_fname)
                        .replace_filename(fmt::format("libbotrys_{}.so", lower_case(name)))
                        .lexically_normal();
  if (!std::filesystem::exists(path))
    throw Failure(fmt::format("this build has no {} module: {} is missing", name, path.string()));
  void* module = dlopen(path.c_str(), RTLD_NOW | scope);
  void* entry = module != nullptr ? dlsym(module, entry_point) : nullptr;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps the message for each thread.
  if (entry == nullptr) throw Failure(fmt::format("the {} module does not load: {}", name, dlerror()));
  return reinterpret_cast<Result* (*)()>(entry)();
}

double variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): the library never sets one.
  return number_argument(value != nullptr ? value : "none");
}

// A function of the CUDA driver, or null if that is not loaded. Another library, such as PyTorch, may have
// loaded it.
template <class Function>
Function* find_driver_function(const char* name) {
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (driver == nullptr) return nullptr;
  void* function = dlsym(driver, name);
  dlclose(driver);
  return reinterpret_cast<Function*>(function);
}

// Empty if the driver cannot tell.
std::optional<bool> has_primary_context(int ordinal) {
  const auto get_state = find_driver_function<int(int, unsigned*, int*)>("cuDevicePrimaryCtxGetState");
  unsigned flags = 0;
  int is_active = 0;
  if (get_state == nullptr || get_state(ordinal, &flags, &is_active) != 0) return std::nullopt;
  return is_active != 0;
}

}  // namespace

const kernels::CudaModule& cuda_module() {
  static const auto* const module =
      enter<const kernels::CudaModule, DeviceError>("CUDA", kernels::kCudaEntryPoint, RTLD_LOCAL);
  return *module;
}

void record_cuda_context() { cuda_process = getpid(); }

bool has_cuda_context() { return cuda_process != 0 || has_primary_context(0).value_or(false); }

bool is_forked_from_cuda_process() { return cuda_process != 0 && cuda_process != getpid(); }

std::vector<int> list_supported_gpus() {
  std::vector<int> ordinals;
  if (is_forked_from_cuda_process()) return ordinals;
  try {
    const auto gpus = cuda_module().gpus();
    for (int ordinal = 0; ordinal < std::ssize(gpus); ++ordinal) {
      if (gpus[ordinal].problem.empty()) ordinals.push_back(ordinal);
    }
  } catch (const DeviceError&) {
    ordinals.clear();
  }
  return ordinals;
}

// NOLINTNEXTLINE(bugprone-exception-escape): cuda_module() throws only before a GPU has been opened.
void restore_cuda_device(int ordinal) noexcept {
  if (cuda_module().get_current_device() == ordinal) return;
  // A thread without a context reports GPU 0, and cudaSetDevice would create one there.
  const auto set_context = find_driver_function<int(void*)>("cuCtxSetCurrent");
  if (ordinal == 0 && set_context != nullptr && has_primary_context(0) == false) {
    set_context(nullptr);
  } else {
    cuda_module().set_current_device(ordinal);
  }
}

// Open MPI's mpirun, MPICH's or srun with PMI, and srun.
int get_launched_process_count() {
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (const double count = variable(name); count >= 1 && count <= INT32_MAX) return static_cast<int>(count);
  }
  return 1;
}

std::shared_ptr<Communicator> launched_ranks() {
  const int process_count = get_launched_process_count();
  if (process_count == 1 || variable("BOTRYS_MPI") == 0) return nullptr;
  std::shared_ptr<Communicator> ranks(enter<Communicator, Error>("MPI", "botrys_mpi_world", RTLD_GLOBAL));
  if (ranks->size == process_count) return ranks;
  throw Error(fmt::format(
      "the launcher started {} processes, but MPI sees {}; use the mpirun of the MPI that botrys was "
      "built with, or srun --mpi=pmix",
      process_count, ranks->size));
}

}  // namespace botrys
