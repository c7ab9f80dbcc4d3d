// Rows in the caller's GPU memory, and the caller's stream.
#include <gmock/gmock.h>

#include "tests/support/backends.h"
#include "tests/support/device_memory.h"
#include "tests/support/samples.h"

namespace botrys::test {
namespace {

using testing::HasSubstr;

class DeviceMemory : public OnBackend {};

TEST_P(DeviceMemory, RowsAreReadInPlaceOnTheCallersStream) {
  const Sample data = make_sample(Kind::blobs, 1000, 6, false, 1);
  const std::size_t bytes = data.values.size() * sizeof(double);
  void *stream = nullptr, *pinned = nullptr;
  call_cuda("cudaStreamCreateWithFlags", &stream, 1U);
  call_cuda("cudaMallocHost", &pinned, bytes);
  std::ranges::copy(data.values, static_cast<double*>(pinned));
  const auto memory = allocate_on_device(bytes);
  call_cuda("cudaMemcpyAsync", memory.get(), pinned, bytes, kCopyToDevice,
            stream);  // Nothing waits for it but the stream.
  const auto* values = static_cast<const double*>(memory.get());
  {
    // The host has no room for the rows, and says so if they stream.
    Context own({.memory_limit = 30'000,
                 .on_notice = [](std::string_view text) { ADD_FAILURE() << text; },
                 .cuda_stream = stream});
    const KMeansResult fit =
        kmeans(own, Rows::on_device(row_major(values, 1000, 6)), {.k = 4, .restarts = 1});
    EXPECT_EQ(fit.device, "cuda:0");
    EXPECT_EQ(fit.centers, kmeans(context(), data.view(), {.k = 4, .restarts = 1}).centers);
  }
  call_cuda("cudaStreamDestroy", stream);
  call_cuda("cudaFreeHost", pinned);

  const MatrixView<double> strided{values + 1, 500, 3, 12, 2}, on_host{data.row(0) + 1, 500, 3, 12, 2};
  Context cpu = cpu_context();
  for (Context* used : {&context(), &cpu})
    EXPECT_EQ(kmeans(*used, Rows::on_device(strided), {.k = 3, .restarts = 1}).wgss,
              kmeans(cpu, on_host, {.k = 3, .restarts = 1}).wgss);
  const GmmOptions one{.last_k = 1, .families = {Family()}};
  EXPECT_EQ(gmm(context(), Rows::on_device(strided), one).loglik, gmm(context(), on_host, one).loglik);
  EXPECT_EQ(to_host(context(), Rows::on_device(strided)).at(499, 2), on_host(499, 2));
}

TEST_P(DeviceMemory, LargeCopiesArriveWhole) {
  const Sample large = make_sample(Kind::uniform, 1'300'003, 4, false, 2);
  const std::size_t bytes = large.values.size() * sizeof(double);
  const auto memory = allocate_on_device(bytes);
  call_cuda("cudaMemcpy", memory.get(), large.values.data(), bytes, kCopyToDevice);
  call_cuda("cudaDeviceSynchronize");
  const Matrix back =
      to_host(context(), Rows::on_device(row_major(static_cast<const double*>(memory.get()), large.rows, 4)));
  EXPECT_TRUE(
      std::equal(large.values.begin(), large.values.end(), std::get<MatrixView<double>>(back.view).data));

  const MatrixView<double> some = row_major(large.values.data(), 70'001, 4);
  Context cpu = cpu_context();
  EXPECT_EQ(kmeans(context(), some, {.k = 1, .restarts = 1}).centers,
            kmeans(cpu, some, {.k = 1, .restarts = 1}).centers);
}

TEST_P(DeviceMemory, ABadValueThereIsNamed) {
  std::vector<float> values(900, 1);
  values[700] = NAN;
  const auto memory = allocate_on_device(3600);
  call_cuda("cudaMemcpy", memory.get(), values.data(), std::size_t{3600}, kCopyToDevice);
  call_cuda("cudaDeviceSynchronize");
  EXPECT_THAT(error_of([&] {
                kmeans(context(), Rows::on_device(row_major(static_cast<const float*>(memory.get()), 300, 3)),
                       {.k = 1});
              }),
              HasSubstr("row 233, column 1"));
}

// The estimated CPU time is less than the start of CUDA, but more than the GPU needs once it has started.
TEST_P(DeviceMemory, AutomaticDeviceCountsNoStartupOnceCudaRuns) {
  const Sample data = make_sample(Kind::blobs, 2000, 64, true, 1);
  const Sample start = data.first_distinct(64);
  Context automatic({.threads = 1});
  EXPECT_EQ(kmeans(automatic, data.view(), {.k = 64, .start = start.view(), .tolerance = 1}).device,
            "cuda:0");
}

INSTANTIATE_TEST_SUITE_P(, DeviceMemory, testing::Values("cuda"), backend_name);

}  // namespace
}  // namespace botrys::test
