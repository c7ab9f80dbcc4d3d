// Distances and moments over one panel of rows, which lie across lanes. Included once per target.
#if defined(BOTRYS_MIXTURE_PANEL_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef BOTRYS_MIXTURE_PANEL_INL_H_
#undef BOTRYS_MIXTURE_PANEL_INL_H_
#else
#define BOTRYS_MIXTURE_PANEL_INL_H_
#endif

#include "kernels/cpu/lanes-inl.h"
#include "kernels/cpu/mixture_sums.h"

HWY_BEFORE_NAMESPACE();
namespace botrys::kernels::HWY_NAMESPACE {

/// Up to this many columns, a row and all its moments fit in registers.
inline constexpr int kFewColumns = 6;

/// Calls `f.template operator()<cols>()`.
template <int D = 1, class F>
HWY_INLINE void with_few_columns(int cols, const F& f) {
  if constexpr (D < kFewColumns) {
    if (cols > D) return with_few_columns<D + 1>(cols, f);
  }
  f.template operator()<D>();
}

#if HWY_TARGET != HWY_SCALAR
/// One step of sum_each, while each sum is spread over so many lanes.
template <class T, Index Lanes>
HWY_INLINE Vec<T> fold_pair(Vec<T> low, Vec<T> high) {
  const Tag<T> d;
#if HWY_TARGET == HWY_AVX2
  // Crossing the halves is dear, so it comes once, at the end.
  if constexpr (Lanes == 2) {
    return hn::Add(hn::ConcatLowerLower(d, high, low), hn::ConcatUpperUpper(d, high, low));
  } else if constexpr (sizeof(T) == 8) {
    return hn::Add(hn::InterleaveLower(d, low, high), hn::InterleaveUpper(d, low, high));
  } else {
    return hn::Add(Vec<T>{_mm256_shuffle_ps(low.raw, high.raw, 0x88)},
                   Vec<T>{_mm256_shuffle_ps(low.raw, high.raw, 0xdd)});
  }
#else
  return hn::Add(hn::ConcatEven(d, high, low), hn::ConcatOdd(d, high, low));
#endif
}
#endif

/// The sum of the lanes of each of N vectors, for N a power of two. Pairs of vectors fold into one.
template <class T, Index Lanes = kLanes<T>, int N>
HWY_INLINE void sum_each(Vec<T> (&vectors)[N], T* out) {
  if constexpr (Lanes == 1) {
    for (int i = 0; i < N; ++i) hn::Store(vectors[i], Tag<T>(), out + i * kLanes<T>);
  } else {
#if HWY_TARGET != HWY_SCALAR
    constexpr int kHalf = greater(N / 2, 1);
    Vec<T> folded[kHalf];
#pragma GCC unroll 16
    for (int i = 0; i < kHalf; ++i)
      folded[i] = fold_pair<T, Lanes>(vectors[2 * i], vectors[lesser(2 * i + 1, N - 1)]);
    sum_each<T, Lanes / 2>(folded, out);
#endif
  }
}

template <class T>
struct MixturePanel {
  using V = Vec<T>;
  static constexpr int kGroup = kHas32Registers ? 4 : 2;  ///< Vectors that share each parameter.
  static constexpr Index kGroupRows = kGroup * kLanes<T>;
  static constexpr int kBunch = 4;  ///< The same, for plain distances.
  static constexpr Index kBunchRows = kBunch * kLanes<T>;

  MixturePlan plan;
  const T* parameters;
  const T* x;
  Index rows;  ///< A multiple of kBunchRows.
  T* cells;    ///< A column for each component.
  T* scratch;  ///< `plan.padded()` columns.
  bool has_next;

  /// Fills the cells with squared distances.
  void measure() const {
    if (plan.spread == Spread::full && plan.cols <= kFewColumns)
      return with_few_columns(plan.cols, [&]<int D>() HWY_ATTR { measure_few<D>(); });
    if (plan.spread != Spread::full) return measure_simply();
    for (Index i = 0; i < rows; i += kGroupRows) {
      for (int j = 0; j < plan.k; ++j) {
        V q[kGroup];
        for (V& sum : q) sum = hn::Zero(Tag<T>());
        transform(i, parameters + plan.anchor(j), parameters + plan.shape(j),
                  [&](Index, int g, V y) HWY_ATTR { q[g] = hn::MulAdd(y, y, q[g]); });
        for (int g = 0; g < kGroup; ++g) hn::Store(q[g], Tag<T>(), cells + j * kPitch + i + g * kLanes<T>);
      }
    }
  }

  /// Adds the moments by the shares in the cells.
  void add_moments(double* sums) const {
    if (plan.seconds == Seconds::none) return add_simply<Seconds::none>(sums);
    if (plan.seconds == Seconds::diagonal) return add_simply<Seconds::diagonal>(sums);
    Ahead ahead(*this, plan.k);
    for (int j = 0; j < plan.k; ++j) {
      ahead.step();
      if (plan.cols <= kFewColumns) {
        with_few_columns(plan.cols, [&]<int D>() HWY_ATTR { add_few<D>(j, sums); });
      } else if (add_mass(j, sums)) {
        add_rooted_columns(j, sums), add_products(j, sums);
      }
    }
  }

 private:
  static HWY_INLINE V at(const T* from) { return hn::Load(Tag<T>(), from); }
  static HWY_INLINE V of(T value) { return hn::Set(Tag<T>(), value); }

  // Fetches the next panel in about so many steps.
  class Ahead {
   public:
    Ahead(const MixturePanel& panel, Index steps)
        : next_(panel.x + (panel.plan.cols + 1) * kMixturePanel),
          left_(panel.has_next ? (next_ - panel.x) / kLine : 0),
          lines_(ceil_div(left_, steps)) {}

    HWY_INLINE void step() {
      for (Index i = lesser(lines_, left_); i > 0; --i, --left_, next_ += kLine)
        __builtin_prefetch(next_, 0, 2);
    }

   private:
    static constexpr Index kLine = 64 / sizeof(T);
    const T* next_;
    Index left_, lines_;
  };

  // A panel's columns fall on few of the cache's sets, so many of them are copied together first.
  HWY_NOINLINE void measure_simply() const {
    const bool shared = plan.spread == Spread::shared,
               copied = shared || (plan.cols > 32 && plan.k > 2 * kGroup);
    T* own = scratch + plan.padded() * kGroupRows;
    for (Index i = 0; i < rows; i += kBunchRows) {
      for (Index g = 0; g < kBunchRows && shared; g += kGroupRows) whiten(i + g, own + g);
      for (Index c = 0; c < plan.cols && copied && !shared; ++c) {
        for (Index r = 0; r < kBunchRows; r += kLanes<T>)
          hn::Store(at(x + c * kMixturePanel + i + r), Tag<T>(), own + c * kBunchRows + r);
      }
      const T* from = copied ? own : x + i;
      const Index stride = copied ? kBunchRows : kMixturePanel;
      const auto by = [&]<int N>(int j) HWY_ATTR {
        const T *anchor = parameters + plan.anchor(j), *shape = parameters + plan.shape(j);
        T* out = cells + j * kPitch + i;
        plan.spread == Spread::diagonal
            ? set_squares<N, true>(from, stride, anchor, shape, out)
            : set_squares<N, false>(from, stride, shared ? shape : anchor, shape, out);
      };
      int j = 0;
      for (; j + kGroup <= plan.k; j += kGroup) by.template operator()<kGroup>(j);
      for (; j + 2 <= plan.k; j += 2) by.template operator()<2>(j);
      if (j < plan.k) by.template operator()<1>(j);
    }
  }

  // For N components.
  template <int N, bool Scaled>
  HWY_INLINE void set_squares(const T* from, Index stride, const T* centres, const T* factors, T* out) const {
    V q[N * kBunch];
#pragma GCC unroll 16
    for (V& sum : q) sum = hn::Zero(Tag<T>());
    for (Index c = 0, apart = plan.apart(), cols = plan.cols; c < cols; ++c, from += stride) {
#pragma GCC unroll 16
      for (int s = 0; s < N * kBunch; ++s) {
        const int n = s % N, g = s / N;
        V gap = hn::Sub(at(from + g * kLanes<T>), of(centres[n * apart + c]));
        if constexpr (Scaled) gap = hn::Mul(gap, of(factors[n * apart + c]));
        q[s] = hn::MulAdd(gap, gap, q[s]);
      }
    }
#pragma GCC unroll 16
    for (int s = 0; s < N * kBunch; ++s) hn::Store(q[s], Tag<T>(), out + s % N * kPitch + s / N * kLanes<T>);
  }

  // Calls `take(row of W, g, product)` for W (x - centre), four rows of W at a time.
  template <class Take>
  HWY_INLINE void transform(Index i, const T* centre, const T* triangle, const Take& take) const {
    const Index cols = plan.cols;
    T* HWY_RESTRICT gaps = scratch;
    for (Index c = 0; c < cols; ++c) {
      for (int g = 0; g < kGroup; ++g)
        hn::Store(hn::Sub(at(x + c * kMixturePanel + i + g * kLanes<T>), of(centre[c])), Tag<T>(),
                  gaps + c * kGroupRows + g * kLanes<T>);
    }
    for (Index top = 0; top < cols; top += 4) {
      V y[4 * kGroup];
      for (V& sum : y) sum = hn::Zero(Tag<T>());
      const T* w = triangle + triangle_at(top, 0);
      for (Index c = 0, end = lesser(top + 4, cols); c < end; ++c) {
#pragma GCC unroll 16
        for (int s = 0; s < 4 * kGroup; ++s)
          y[s] = hn::MulAdd(at(gaps + c * kGroupRows + s % kGroup * kLanes<T>), of(w[c * kBand + s / kGroup]),
                            y[s]);
      }
#pragma GCC unroll 16
      for (int s = 0; s < 4 * kGroup; ++s) take(top + s / kGroup, s % kGroup, y[s]);
    }
  }

  void whiten(Index i, T* out) const {
    transform(i, parameters + plan.anchor(0), parameters + plan.shared_triangle(),
              [&](Index c, int g, V y)
                  HWY_ATTR { hn::Store(y, Tag<T>(), out + c * kBunchRows + g * kLanes<T>); });
  }

  template <int D>
  HWY_NOINLINE void measure_few() const {
    for (int j = 0; j < plan.k; ++j) {
      const T *HWY_RESTRICT anchor = parameters + plan.anchor(j),
                            *HWY_RESTRICT w = parameters + plan.shape(j);
      const T* HWY_RESTRICT from = x;
      T* HWY_RESTRICT out = cells + j * kPitch;
      for (Index i = 0, end = rows; i < end; i += kLanes<T>) {
        V gaps[D], q = hn::Zero(Tag<T>());
#pragma GCC unroll 8
        for (int a = 0; a < D; ++a) {
          gaps[a] = hn::Sub(at(from + a * kMixturePanel + i), of(anchor[a]));
          V y = hn::Mul(gaps[0], of(w[a]));
#pragma GCC unroll 8
          for (int b = 1; b <= a; ++b) y = hn::MulAdd(gaps[b], of(w[triangle_at(a, b)]), y);
          q = hn::MulAdd(y, y, q);
        }
        hn::Store(q, Tag<T>(), out + i);
      }
    }
  }

  template <int D>
  HWY_NOINLINE void add_few(int j, double* sums) const {
    constexpr int kCount = 1 + D + D * (D + 1) / 2,
                  kPadded = static_cast<int>(std::bit_ceil(unsigned{kCount}));
    V totals[kPadded];
#pragma GCC unroll 32
    for (V& total : totals) total = hn::Zero(Tag<T>());
    if constexpr (kHas32Registers || D <= 3) {
      add_few_rows<D, 0, D>(j, totals);
    } else {
      add_few_rows<D, 0, 3>(j, totals), add_few_rows<D, 3, lesser(D, 5)>(j, totals);
      if constexpr (D > 5) add_few_rows<D, 5, D>(j, totals);
    }
    HWY_ALIGN T values[greater<Index>(kPadded, kLanes<T>)];
    sum_each<T>(totals, values);
    for (int s = 0; s < kCount; ++s) sums[plan.mass(j) + s * plan.k] += values[s];
  }

  // As many rows of the triangle as the registers hold.
  template <int D, int Top, int End>
  HWY_INLINE void add_few_rows(int j, V* totals) const {
    const T *anchor = parameters + plan.anchor(j), *shares = cells + j * kPitch;
    for (Index i = 0; i < rows; i += kLanes<T>) {
      const V share = at(shares + i);
      if constexpr (Top == 0) totals[0] = hn::Add(totals[0], share);
      V weighted[End];
#pragma GCC unroll 8
      for (int b = End - 1; b >= 0; --b) {
        const V gap = hn::Sub(at(x + b * kMixturePanel + i), of(anchor[b]));
        if (b >= Top) weighted[b] = hn::Mul(gap, share), totals[1 + b] = hn::Add(totals[1 + b], weighted[b]);
#pragma GCC unroll 8
        for (int a = greater(b, Top); a < End; ++a) {
          V& total = totals[1 + D + a * (a + 1) / 2 + b];
          total = hn::MulAdd(weighted[a], gap, total);
        }
      }
    }
  }

  // Whether the component has any.
  HWY_INLINE bool add_mass(int j, double* sums) const {
    const T* shares = cells + j * kPitch;
    V even = hn::Zero(Tag<T>()), odd = even;
    for (Index i = 0; i < rows; i += 2 * kLanes<T>)
      even = hn::Add(even, at(shares + i)), odd = hn::Add(odd, at(shares + i + kLanes<T>));
    const T mass = sum_lanes<T>(hn::Add(even, odd));
    sums[plan.mass(j)] += mass;
    return mass != 0;
  }

  // Calls `f.template operator()<N>(left)` for runs of N columns.
  template <class F>
  HWY_INLINE void by_columns(const F& f) const {
    Index left = 0;
    for (; left + 2 * kGroup <= plan.cols; left += 2 * kGroup) f.template operator()<2 * kGroup>(left);
    for (; left + kGroup <= plan.cols; left += kGroup) f.template operator()<kGroup>(left);
    for (; left + 2 <= plan.cols; left += 2) f.template operator()<2>(left);
    if (left < plan.cols) f.template operator()<1>(left);
  }

  // A few columns meet the shares of several components, and both stay in the first cache. Those components'
  // sums lie side by side, so they leave the lanes together.
  template <Seconds S>
  HWY_NOINLINE void add_simply(double* sums) const {
    constexpr int kMost = 8;
    Ahead ahead(*this, plan.k * ceil_div(plan.cols, 2 * kGroup));
    for (int first = 0; first < plan.k; first += kMost) {
      const int count = lesser(kMost, plan.k - first);
      bool present[kMost] = {};
      for (int i = 0; i < count; ++i) present[i] = add_mass(first + i, sums);
      by_columns([&]<int N>(Index left) HWY_ATTR {
        constexpr int kMoments = S == Seconds::diagonal ? 2 * N : N;
        V all[kMoments][kMost];
        for (int i = 0; i < kMost; ++i) {
          V totals[kMoments];
#pragma GCC unroll 16
          for (V& total : totals) total = hn::Zero(Tag<T>());
          if (i < count) ahead.step();
          if (present[i]) sum_columns<S, N>(first + i, left, totals);
#pragma GCC unroll 16
          for (int s = 0; s < kMoments; ++s) all[s][i] = totals[s];
        }
        for (int s = 0; s < kMoments; ++s) {
          HWY_ALIGN T values[greater<Index>(kMost, kLanes<T>)];
          sum_each<T>(all[s], values);
          double* out = sums + plan.first(first, left + s % N + s / N * plan.cols);
          if (count == kMost) {
            for (int i = 0; i < kMost; ++i) out[i] += values[i];
          } else {
            for (int i = 0; i < count; ++i) out[i] += values[i];
          }
        }
      });
    }
  }

  // It leaves the gaps in the scratch, times the roots of the shares.
  HWY_NOINLINE void add_rooted_columns(int j, double* sums) const {
    T* shares = cells + j * kPitch;
    for (Index i = 0; i < rows; i += kLanes<T>) hn::Store(hn::Sqrt(at(shares + i)), Tag<T>(), shares + i);
    by_columns([&]<int N>(Index left) HWY_ATTR {
      V totals[N];
      sum_columns<Seconds::full, N>(j, left, totals);
      HWY_ALIGN T values[greater<Index>(N, kLanes<T>)];
      sum_each<T>(totals, values);
      for (Index c = 0; c < N; ++c) sums[plan.first(j, left + c)] += values[c];
    });
  }

  // The first moments of N columns, and if diagonal the second ones after them.
  template <Seconds S, int N>
  HWY_INLINE void sum_columns(int j, Index left, V* out) const {
    // Eight sums in flight hide the latency, so with fewer every other vector of rows has its own.
    constexpr int kMoments = S == Seconds::diagonal ? 2 * N : N, kTurns = kMoments < 8 ? 2 : 1;
    const T *anchor = parameters + plan.anchor(j) + left, *columns = x + left * kMixturePanel,
            *shares = cells + j * kPitch;
    T* HWY_RESTRICT gaps = scratch + left * kPitch;
    V totals[kTurns][kMoments], centres[N];
#pragma GCC unroll 16
    for (int s = 0; s < kTurns * kMoments; ++s) totals[s / kMoments][s % kMoments] = hn::Zero(Tag<T>());
    for (int c = 0; c < N; ++c) centres[c] = of(anchor[c]);
    for (Index top = 0, end = rows; top < end; top += kTurns * kLanes<T>) {
#pragma GCC unroll 16
      for (int s = 0; s < kTurns * N; ++s) {
        const Index c = s % N, i = top + s / N * kLanes<T>;
        V* own = totals[s / N];
        const V share = at(shares + i), gap = hn::Sub(at(columns + c * kMixturePanel + i), centres[c]),
                weighted = hn::Mul(gap, share);
        if constexpr (S == Seconds::full) hn::Store(weighted, Tag<T>(), gaps + c * kPitch + i);
        if constexpr (S == Seconds::diagonal) {
          own[c] = hn::Add(own[c], weighted);
          own[N + c] = hn::MulAdd(weighted, gap, own[N + c]);
        } else {
          own[c] = hn::MulAdd(S == Seconds::full ? weighted : gap, share, own[c]);
        }
      }
    }
#pragma GCC unroll 16
    for (int s = 0; s < kMoments; ++s)
      out[s] = kTurns > 1 ? hn::Add(totals[0][s], totals[kTurns - 1][s]) : totals[0][s];
  }

  HWY_NOINLINE void add_products(int j, double* sums) const {
    const Index cols = plan.cols, k = plan.k;
    for (Index top = 0; top < cols; top += 4) {
      for (Index left = 0; left < lesser(top + 4, cols); left += kGroup) {
        V totals[4 * kGroup];
        for (V& total : totals) total = hn::Zero(Tag<T>());
        const T *a = scratch + top * kPitch, *b = scratch + left * kPitch;
        for (Index i = 0; i < rows; i += kLanes<T>) {
#pragma GCC unroll 16
          for (int s = 0; s < 4 * kGroup; ++s)
            totals[s] =
                hn::MulAdd(at(a + s / kGroup * kPitch + i), at(b + s % kGroup * kPitch + i), totals[s]);
        }
        HWY_ALIGN T values[greater<Index>(4 * kGroup, kLanes<T>)];
        sum_each<T>(totals, values);
        for (Index r = top; r < lesser(top + 4, cols); ++r) {
          double* out = sums + plan.second(j, r, left);
          for (Index c = 0; c < kGroup && left + c <= r; ++c) out[c * k] += values[(r - top) * kGroup + c];
        }
      }
    }
  }
};

}  // namespace botrys::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
