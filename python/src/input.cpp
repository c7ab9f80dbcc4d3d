#include "python/src/input.h"

namespace botrys::python {
namespace {

ElementType get_element_type(nb::dlpack::dtype dtype) {
  using Code = nb::dlpack::dtype_code;
  const auto matches = [&](Code code, int bits) {
    return dtype.code == static_cast<std::uint8_t>(code) && dtype.bits == bits && dtype.lanes == 1;
  };
  if (matches(Code::Float, 32)) return ElementType::float32;
  if (matches(Code::Float, 64)) return ElementType::float64;
  if (matches(Code::Float, 16)) return ElementType::float16;
  if (matches(Code::Bfloat, 16)) return ElementType::bfloat16;
  if (matches(Code::Int, 8)) return ElementType::int8;
  if (matches(Code::UInt, 8)) return ElementType::uint8;
  throw UsageError("an array on a GPU must be float32, float64, float16, bfloat16, int8 or uint8");
}

template <class View>
bool contains_nan(const View& view) {
  // The comparisons of a block have no early exit, so that they vectorize.
  const bool is_packed = view.col_stride == 1 && view.row_stride == view.cols;
  const Index block_size = is_packed ? 4096 : view.cols;
  const Index size = view.rows * view.cols;
  for (Index begin = 0; begin < size; begin += block_size) {
    const auto* block = view.data + (is_packed ? begin : begin / view.cols * view.row_stride);
    const Index count = std::min(block_size, size - begin);
    int nan_count = 0;
    if (is_packed) {
      for (Index i = 0; i < count; ++i) nan_count += std::isnan(block[i]) ? 1 : 0;
    } else {
      for (Index i = 0; i < count; ++i) nan_count += std::isnan(block[i * view.col_stride]) ? 1 : 0;
    }
    if (nan_count > 0) return true;
  }
  return false;
}

void reject_nan(bool has_nan) {
  if (has_nan) throw InputError("Input contains NaN, which only metric='gower' takes");
}

Matrix get_complete_values(Context& context, const Rows& rows, const Metric& metric) {
  Matrix values = to_host(context, rows);
  if (metric.kind != Metric::Kind::gower)
    reject_nan(std::visit([](auto view) { return contains_nan(view); }, values.view));
  return values;
}

}  // namespace

// DLPack's producers make their arrays ready on the legacy stream, whose handle is 1.
Session::Session(const std::string& device, int threads, bool legacy_stream)
    : context_({.device = Device::parse(device),
                .threads = threads,
                .on_notice = [this](std::string_view notice) { notices_.emplace_back(notice); },
                .on_progress = [this](const Progress&) { return may_go_on(); },
                .cuda_stream = legacy_stream ? std::optional(reinterpret_cast<void*>(1)) : std::nullopt}) {}

nb::object Session::call_on_device(int ordinal, const nb::callable& function) {
  nb::object result;
  context_.run_on_device(ordinal, [&] { result = function(); });
  return result;
}

bool Session::may_go_on() {
  const auto now = std::chrono::steady_clock::now();
  if (now < next_look_) return true;
  next_look_ = now + std::chrono::milliseconds(100);
  const nb::gil_scoped_acquire lock;
  if (PyErr_CheckSignals() != 0) raised_.emplace();
  return !raised_;
}

void Session::call(const std::function<void()>& work) {
  notices_.clear();
  next_look_ = std::chrono::steady_clock::now() + std::chrono::milliseconds(100);
  try {
    const nb::gil_scoped_release unlock;
    work();
  } catch (const Cancelled&) {
    raised_->restore();
    raised_.reset();
    throw nb::python_error();
  }
  for (const std::string& notice : std::exchange(notices_, {})) {
    if (PyErr_WarnEx(PyExc_UserWarning, notice.c_str(), 2) != 0) throw nb::python_error();
  }
}

Input::Input(const Array& array, bool holds_bfloat16_bits) : array_(array) {
  const bool on_gpu = array.device_type() == nb::device::cuda::value ||
                      array.device_type() == nb::device::cuda_managed::value;
  if (!on_gpu && array.device_type() != nb::device::cpu::value &&
      array.device_type() != nb::device::cuda_host::value)
    throw UsageError("the array must be in host or CUDA memory");
  const TypedMatrixView view{
      .data = array.data(),
      .type = holds_bfloat16_bits ? ElementType::bfloat16 : get_element_type(array.dtype()),
      .rows = static_cast<Index>(array.shape(0)),
      .cols = static_cast<Index>(array.shape(1)),
      .row_stride = array.stride(0),
      .col_stride = array.stride(1)};
  rows_ = Rows::from_typed_view(view, on_gpu ? array.device_id() : -1);
}

Input::Input(const std::vector<FrameColumn>& columns) {
  std::vector<MemoryColumn> own;
  for (const auto& [name, type, values, categories] : columns) {
    own.push_back({name, {values.data(), values.data() + values.size()}, categories});
    frame_has_nan_ = frame_has_nan_ || std::any_of(values.data(), values.data() + values.size(),
                                                   [](double value) { return std::isnan(value); });
    ColumnType chosen = ColumnType::parse(type);
    if (chosen.kind == ColumnType::Kind::ordinal) chosen.levels = categories;
    selection_.columns.push_back(name);
    selection_.types.emplace_back(name, chosen);
  }
  selection_.structure = SelectOptions::Structure::coordinates;
  table_ = make_table("the frame", std::move(own));
}

const Rows& Input::rows() const {
  if (!rows_) throw UsageError("this method takes only numbers");
  return *rows_;
}

void Input::inspect(Context& context, const InspectOptions& options) const {
  if (rows_) inspect_rows(context, *rows_, options);
}

void Input::require_complete(Context& context, const Metric& metric) const {
  if (metric.kind == Metric::Kind::gower) return;
  reject_nan(frame_has_nan_);
  if (rows_) get_complete_values(context, *rows_, metric);
}

Metric parse_metric(const std::string& name) {
  return name == "precomputed" ? Metric{Metric::Kind::given} : Metric::parse(name);
}

Dataset Input::dataset(Context& context, const std::string& metric, const Input* below) const {
  const Metric chosen = parse_metric(metric);
  if (table_) {
    require_complete(context, chosen);
    if (below != nullptr) below->require_complete(context, chosen);
    SelectOptions options = selection_;
    options.metric = chosen;
    options.missing = Missing::pairwise;
    if (below != nullptr && !below->table_) throw UsageError("both must be frames, or neither");
    Dataset selected = select(context, below != nullptr ? stack(table_, below->table_) : table_, options);
    if (selected.rows_dropped() > 0) throw InputError("a row of the frame has no value at all");
    return selected;
  }
  Dataset plain;
  plain.metric = chosen;
  plain.values = get_complete_values(context, rows(), chosen);
  if (below != nullptr)
    plain.values =
        stack(context, plain.values.view, get_complete_values(context, below->rows(), chosen).view);
  return plain;
}

nb::object array_of(const Matrix& matrix) {
  return std::visit(
      [&](auto view) {
        return array_over(view.data, view.rows * view.cols, view.cols, std::make_unique<Matrix>(matrix));
      },
      matrix.view);
}

}  // namespace botrys::python
