#include <array>

#include "kernels/cuda/transfer.cuh"
#include "kernels/cuda/warp.cuh"

namespace botrys::kernels::cuda {
namespace {

// Each slot has a stream of its own, so its copy runs beside the kernels that read the other.
class GpuConveyor final : public Conveyor {
 public:
  GpuConveyor(int ordinal, Index bytes) : queues_{Queue(ordinal), Queue(ordinal)} {
    for (Staged<char>& slot : slots_) slot.room_for(bytes);
  }
  ~GpuConveyor() override {
    for (const Queue& queue : queues_) queue.drain();
  }

  void* stage(int slot) override { return slots_[slot].pinned(); }
  void send(int slot, Index bytes) override {
    queues_[slot].upload(slots_[slot].data(), slots_[slot].pinned(), bytes);
  }
  const void* arrival(int slot) override { return queues_[slot].wait(), slots_[slot].data(); }

 private:
  std::array<Queue, 2> queues_;
  std::array<Staged<char>, 2> slots_;
};

constexpr int kPackRows = 128;

// A block reads a tile along the view's shorter stride, and writes it by rows.
template <class T>
__global__ void __launch_bounds__(kItemThreads) pack_rows(MatrixView<T> view, Index across, T* out) {
  __shared__ T tile[kPackRows * (kWarp + 1)];
  const Index top = blockIdx.x / across * kPackRows, left = blockIdx.x % across * kWarp;
  const int height = static_cast<int>(lesser<Index>(kPackRows, view.rows - top)),
            width = static_cast<int>(lesser<Index>(kWarp, view.cols - left));
  const bool down = llabs(view.row_stride) < llabs(view.col_stride);
  for (int i = threadIdx.x; i < height * width; i += kItemThreads) {
    const int r = down ? i % height : i / width, c = down ? i / height : i % width;
    tile[row_start(r, width) + c] = view.data[(top + r) * view.row_stride + (left + c) * view.col_stride];
  }
  __syncthreads();
  for (int i = threadIdx.x; i < height * width; i += kItemThreads)
    out[(top + i / width) * view.cols + left + i % width] = tile[row_start(i / width, width) + i % width];
}

template <class Real>
__global__ void gather_rows_kernel(Index value_count, RowMatrix rows, const Index* row_indices, Real* out) {
  if (const Index i = item_id(); i < value_count)
    out[i] = static_cast<Real>(rows.load_any(row_indices[i / rows.column_count], i % rows.column_count));
}

// The threads are a multiple of the columns, so each stays in one column while the grid reads whole lines.
template <class Element>
__global__ void fold_magnitudes(Index threads, RowMatrix rows, Index row_count, Magnitudes* out) {
  using Real = RealType<Element>;
  constexpr int kUnrollCount = 16;
  if (item_id() >= threads) return;
  const Index row_step = threads / rows.column_count;
  const Element* column = static_cast<const Element*>(rows.data) + item_id() % rows.column_count;
  Real smallest = kInfinity<Real>;
  Real largest = 0;
  for (Index first = item_id() / rows.column_count; first < row_count; first += kUnrollCount * row_step) {
    Element stored[kUnrollCount] = {};
#pragma unroll
    for (int i = 0; i < kUnrollCount; ++i) {
      if (first + i * row_step < row_count) stored[i] = column[(first + i * row_step) * rows.column_count];
    }
#pragma unroll
    for (int i = 0; i < kUnrollCount; ++i) {
      Real size = fabs(to_real(stored[i]));
      if (rows.unit_scales != nullptr)
        size = rows.unit_scales[min(first + i * row_step, row_count - 1)].apply(size);
      smallest = size > 0 ? fmin(smallest, size) : smallest;
      largest = size < kInfinity<Real> ? fmax(largest, size) : kInfinity<Real>;
    }
  }
  reinterpret_cast<double2*>(out)[item_id()] = {smallest, largest};
}

// One lane for each row, so that the squares are added in column order.
template <class Element>
__global__ void __launch_bounds__(kItemThreads)
    unit_scales_kernel(RowMatrix rows, Index row_count, UnitScale* scales) {
  using Real = RealType<Element>;
  __shared__ Real tiles[kItemThreads / kWarp][kStripTile];
  const Index first_row = item_id() - lane_id();
  const auto column_count = static_cast<int>(rows.column_count);
  const auto load_value = [&](int r, int c) {
    return to_real(
        static_cast<const Element*>(rows.data)[min(first_row + r, row_count - 1) * column_count + c]);
  };
  Real max_abs = 0;
  turn_strip(tiles[warp_id()], column_count, load_value,
             [&](int, Real value) { max_abs = fmax(max_abs, fabs(value)); });
  double sum = 0;
  turn_strip(tiles[warp_id()], column_count, load_value,
             [&](int, Real value) { sum += UnitScale::get_scaled_square(value, max_abs); });
  if (item_id() < row_count) scales[item_id()] = {max_abs, 1 / sqrt(sum)};
}

// As above, for what that kernel found.
__global__ void fold_parts(Index threads, const Magnitudes* parts, Index count, Magnitudes* out) {
  if (item_id() >= threads) return;
  double2 all{kInfinity<double>, 0};
#pragma unroll 8
  for (Index i = item_id(); i < count; i += threads) {
    const double2 part = reinterpret_cast<const double2*>(parts)[i];
    all = {lesser(all.x, part.x), greater(all.y, part.y)};
  }
  reinterpret_cast<double2*>(out)[item_id()] = all;
}

}  // namespace

std::unique_ptr<Conveyor> make_conveyor(int ordinal, Index bytes) {
  return std::make_unique<GpuConveyor>(ordinal, bytes);
}

Block make_packed_copy(const Queue& queue, const TypedMatrixView& rows) {
  queue.activate();
  Block packed = allocate(Memory::device, rows.rows * rows.cols * get_element_bytes(rows.type));
  const Index tile_columns = ceil_div(rows.cols, kWarp);
  visit_element_type(rows.type, [&]<class Element>(Element) {
    const MatrixView<Element> view{.data = static_cast<const Element*>(rows.data),
                                   .rows = rows.rows,
                                   .cols = rows.cols,
                                   .row_stride = rows.row_stride,
                                   .col_stride = rows.col_stride};
    queue.launch(pack_rows<Element>, tile_columns * ceil_div(rows.rows, kPackRows), kItemThreads, 0, view,
                 tile_columns, static_cast<Element*>(packed.get()));
  });
  return packed;
}

void download_rows(const Queue& queue, const TypedMatrixView& rows, void* out) {
  queue.activate();
  const Block packed = rows.is_row_major() ? Block() : make_packed_copy(queue, rows);
  queue.download(static_cast<char*>(out), static_cast<const char*>(packed ? packed.get() : rows.data),
                 rows.rows * rows.cols * get_element_bytes(rows.type));
  queue.wait();
}

void gather_rows(const Queue& queue, const RowMatrix& rows, std::span<const Index> row_indices, void* out) {
  queue.activate();
  const DeviceArray<Index> device_indices(std::ssize(row_indices));
  queue.upload(device_indices.data(), row_indices.data(), device_indices.size());
  const auto gather_as = [&]<class Real>(Real) {
    const DeviceArray<Real> values(device_indices.size() * rows.column_count);
    for_items(queue, gather_rows_kernel<Real>, values.size(), rows, device_indices.data(), values.data());
    queue.download(static_cast<Real*>(out), values.data(), values.size());
    queue.wait();
  };
  if (rows.is_float64()) {
    gather_as(double{});
  } else {
    gather_as(float{});
  }
}

std::vector<Magnitudes> compute_magnitudes(const Queue& queue, const RowMatrix& rows, Index row_count) {
  queue.activate();
  // Each pass is whole sectors, and a thread makes about 64 or more.
  const Index cols = rows.column_count;
  const Index threads = cols * round_up(std::min(ceil_div(row_count, 64), ceil_div(1 << 18, cols)), 8);
  const DeviceArray<Magnitudes> parts(threads);
  const DeviceArray<Magnitudes> folded(cols * ceil_div(threads / cols, 64));
  visit_element_type(rows.type, [&]<class Element>(Element) {
    for_items(queue, fold_magnitudes<Element>, threads, rows, row_count, parts.data());
  });
  for_items(queue, fold_parts, folded.size(), parts.data(), threads, folded.data());
  std::vector<Magnitudes> magnitudes(folded.size());
  queue.download(magnitudes.data(), folded.data(), folded.size());
  queue.wait();
  return magnitudes;
}

Block compute_unit_scales(const Queue& queue, const RowMatrix& rows, Index row_count) {
  queue.activate();
  Block scales = allocate(Memory::device, row_count * Index{sizeof(UnitScale)});
  visit_element_type(rows.type, [&]<class Element>(Element) {
    queue.launch(unit_scales_kernel<Element>, ceil_div(row_count, kItemThreads), kItemThreads, 0, rows,
                 row_count, static_cast<UnitScale*>(scales.get()));
  });
  return scales;
}

}  // namespace botrys::kernels::cuda
