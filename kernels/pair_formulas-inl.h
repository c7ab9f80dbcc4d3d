// The metrics, written once. Each backend includes this inside its own namespace, after it has defined
// BOTRYS_LANE for functions and Lanes<T>, whose type V is a SIMD vector or a GPU thread's single value.

template <class T, Form F, bool Counted>
struct PairSum {
  using L = Lanes<T>;
  using V = typename L::V;
  V sum, count, peak;

  BOTRYS_LANE void clear() { sum = count = peak = L::of(0); }

  BOTRYS_LANE void add(V a, V b, ColumnRule<T> rule, T power) {
    const V zero = L::of(0);
    if constexpr (F == Form::bits) {
      sum = L::add_words(sum, L::ones_in_xor(a, b));
      if constexpr (Counted) count = L::add_words(count, L::ones_in_or(a, b));
      return;
    }
    V gap = a - b;
    if constexpr (Counted) {
      // A shared 0-0 adds a trace, which tells it from having no column at all.
      const V both = a + b;
      const auto present = both > L::of(-kInfinity<T>);
      count = count +
              L::pick(both > L::of(rule.floor), L::of(rule.weight), L::pick(present, L::of(0x1p-90), zero));
      gap = L::pick(present, gap, zero);
    }
    const V size = L::abs(gap);
    if constexpr (F == Form::squares) sum = L::fma(gap, gap, sum);
    if constexpr (F == Form::absolutes) sum = sum + size;
    if constexpr (F == Form::maximum) sum = L::max(sum, size);
    if constexpr (F == Form::canberra) sum = sum + L::pick(size > zero, size / (L::abs(a) + L::abs(b)), zero);
    if constexpr (F == Form::gower) sum = L::fma(L::min(size, L::of(1)), L::of(rule.weight), sum);
    if constexpr (F == Form::unequal) sum = sum + L::pick(size > zero, L::of(1), zero);
    if constexpr (F == Form::powers) {
      // The sum is kept relative to the largest gap so far, so that no power overflows or vanishes.
      const V larger = L::max(size, peak);
      const V term = raise(L::pick(larger > zero, L::min(size, peak) / larger, zero), power);
      sum = L::pick(size > peak, L::fma(sum, term, L::of(1)), sum + term);
      peak = larger;
    }
  }

  BOTRYS_LANE V finish(const PairMetric& metric, T total, T power) const {
    const V all = L::of(total), zero = L::of(0);
    if constexpr (F == Form::gower) return Counted ? sum / count : sum * L::of(1 / total);
    if constexpr (F == Form::bits || F == Form::unequal) {
      const V differing = F == Form::bits ? L::from_word(sum) : sum;
      const V counted = !Counted ? all : F == Form::bits ? L::max(L::from_word(count), L::of(1)) : count;
      return differing * L::of(power) / L::fma(differing, L::of(power - 1), counted);
    }
    if constexpr (F == Form::maximum) return Counted ? sum + zero / count : sum;
    const V scaled = Counted ? sum * all / count : sum;
    if constexpr (F == Form::squares) return metric.root ? L::sqrt(scaled) : scaled * L::of(power);
    if constexpr (F == Form::powers) return peak * raise(scaled, 1 / power) + zero * scaled;
    return scaled;
  }

  BOTRYS_LANE static V raise(V base, T power) {
    const auto whole = static_cast<int>(lesser<T>(power, 64));
    if (static_cast<T>(whole) != power) {
      const V floor = L::of(kSmallestNormal<T>);
      return L::pick(base > floor, L::exp(L::max(L::of(power) * L::log(L::max(base, floor)), L::of(-80))),
                     L::of(0));
    }
    V result = L::of(1);
    for (int bits = whole; bits > 0; bits /= 2, base = base * base)
      result = bits % 2 == 1 ? result * base : result;
    return result;
  }
};
