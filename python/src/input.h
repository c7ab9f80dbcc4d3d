// What the extension's functions take: a session, and rows from an array or a data frame.
#pragma once

#include <botrys/botrys.h>
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <chrono>

namespace botrys::python {

namespace nb = nanobind;

using Array = nb::ndarray<nb::ro, nb::ndim<2>>;

template <class T>
using Vector = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

using Centers = nb::ndarray<const double, nb::ndim<2>, nb::c_contig, nb::device::cpu>;

/// A column's name, its type, its values or codes, and its categories.
using FrameColumn = std::tuple<std::string, std::string, Vector<double>, std::vector<std::string>>;

class Session {
 public:
  Session(const std::string& device, int threads, bool legacy_stream);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  /// Runs without the GIL, until a signal handler raises. Notices become warnings.
  template <class Work>
  auto run(const Work& work) {
    std::invoke_result_t<Work, Context&> result;
    call([&] { result = work(context_); });
    return result;
  }

  /// Calls `function` with `ordinal` as the thread's current GPU.
  nb::object call_on_device(int ordinal, const nb::callable& function);

 private:
  void call(const std::function<void()>& work);
  bool may_go_on();

  std::vector<std::string> notices_;
  std::optional<nb::python_error> raised_;
  std::chrono::steady_clock::time_point next_look_;
  Context context_;
};

class Input {
 public:
  /// NumPy cannot export bfloat16, so such an array arrives as uint16 with `holds_bfloat16_bits`.
  explicit Input(const Array& array, bool holds_bfloat16_bits = false);
  explicit Input(const std::vector<FrameColumn>& columns);

  /// Throws UsageError for a frame.
  const Rows& rows() const;
  const std::shared_ptr<const Table>& table() const { return table_; }

  /// Does nothing for a frame with categories, which dataset() inspects.
  void inspect(Context& context, const InspectOptions& options) const;

  /// Throws InputError for a missing cell unless `metric` is Gower's. The library's distances would skip the
  /// cell.
  void require_complete(Context& context, const Metric& metric) const;

  /// In host memory, with the rows of `below` after its own. Its table is null for an array.
  Dataset dataset(Context& context, const std::string& metric, const Input* below = nullptr) const;

 private:
  Array array_;
  std::optional<Rows> rows_;
  std::shared_ptr<const Table> table_;
  SelectOptions selection_;
  bool frame_has_nan_ = false;
};

template <class T>
std::span<const T> span_of(const std::optional<Vector<T>>& values) {
  return values ? std::span(values->data(), values->size()) : std::span<const T>();
}

/// The array keeps `owner` alive. A `cols` of 0 makes it 1-D.
template <class T, class Owner>
nb::object array_over(const T* values, Index size, Index cols, std::unique_ptr<Owner> owner) {
  const std::array shape{static_cast<std::size_t>(cols > 0 ? size / cols : size),
                         static_cast<std::size_t>(cols)};
  const nb::capsule keeper(owner.release(), [](void* kept) noexcept { delete static_cast<Owner*>(kept); });
  return nb::cast(nb::ndarray<nb::numpy, T>(const_cast<T*>(values), cols > 0 ? 2 : 1, shape.data(), keeper));
}

template <class T>
nb::object array_of(std::vector<T> values, Index cols = 0) {
  auto owner = std::make_unique<std::vector<T>>(std::move(values));
  const std::span<const T> kept(*owner);
  return array_over(kept.data(), std::ssize(kept), cols, std::move(owner));
}

nb::object array_of(const Matrix& matrix);

Metric parse_metric(const std::string& name);

void add_model(nb::module_& module);
void add_methods(nb::module_& module);
void add_kmeans(nb::module_& module);

}  // namespace botrys::python
