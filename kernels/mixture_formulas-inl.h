// How a row is shared among components, written once. It is included like pair_formulas-inl.h. `cells` has
// the row's squared distances, `stride` apart, and gets its shares times `weight`.

template <class T>
struct Shared {
  using L = Lanes<T>;
  using V = typename L::V;

  /// Times the weights, these two add up to the totals. Gaussian: the log-density, and the log of the largest
  /// share. Fuzzy: the row's part of the objective, and the sum of its squared shares.
  V value, sharpness;
  V doubt, label;

  /// Smaller shares are 0, which keeps subnormal numbers out of the sums.
  static constexpr T kLeastLog = sizeof(T) == 4 ? -45 : -120;

  /// The label costs a little, so it is set only if `Labelled`.
  template <bool Labelled>
  BOTRYS_LANE void gaussian(T* cells, Index stride, int k, const T* constants, const T* factors, V weight) {
    V top = L::of(-kInfinity<T>), sum = L::of(0);
    label = sum;
    for (int j = 0; j < k; ++j) {
      const V score = L::fma(L::min(L::load(cells + j * stride), L::of(1 / kSmallestNormal<T> / 1024)),
                             L::of(-factors[j]), L::of(constants[j]));
      if constexpr (Labelled) label = L::pick(score > top, L::of(static_cast<T>(j)), label);
      top = L::max(top, score);
      L::store(score, cells + j * stride);
    }
    top = L::max(top, L::of(-1 / kSmallestNormal<T> / 1024));
    for (int j = 0; j < k; ++j) {
      const V share = exp_or_zero(L::load(cells + j * stride) - top);
      sum = sum + share;
      L::store(share, cells + j * stride);
    }
    sum = L::max(sum, L::of(1));
    const V largest = L::of(1) / sum, scale = largest * weight;
    for (int j = 0; j < k; ++j) L::store(L::load(cells + j * stride) * scale, cells + j * stride);
    sharpness = L::of(0) - L::log(sum);
    value = top - sharpness;
    doubt = (sum - L::of(1)) * largest;
  }

  /// A row that lies on centres belongs wholly to them. Shares are raised to the power unless `Labelled`.
  template <bool Labelled>
  BOTRYS_LANE void fuzzy(T* cells, Index stride, int k, T power, V weight) {
    nearest(cells, stride, k);
    const V least = value, floor = L::of(sizeof(T) == 4 ? 0x1p-100 : 0x1p-900);
    V sum = L::of(0), squares = sum;
    for (int j = 0; j < k; ++j) {
      const V q = L::load(cells + j * stride), ratio = L::pick(q > least, least / q, L::of(1));
      const V share =
          power == 2 ? ratio
                     : L::pick(ratio > floor,
                               exp_or_zero(L::log(L::max(ratio, floor)) * L::of(1 / (power - 1))), L::of(0));
      sum = sum + share;
      squares = L::fma(share, share, squares);
      L::store(Labelled ? share : share * ratio, cells + j * stride);
    }
    const V largest = L::of(1) / sum,
            raised = power == 2 ? largest * largest : L::exp(L::of(power) * L::log(largest));
    const V scale = (Labelled ? largest : raised) * weight;
    for (int j = 0; j < k; ++j) L::store(L::load(cells + j * stride) * scale, cells + j * stride);
    value = least * raised * sum;
    sharpness = squares * largest * largest;
    doubt = (sum - L::of(1)) * largest;
  }

  /// It leaves the cells. The value is the least of them, and the doubt is the next.
  BOTRYS_LANE void nearest(const T* cells, Index stride, int k) {
    value = doubt = L::of(kInfinity<T>);
    label = sharpness = L::of(0);
    for (int j = 0; j < k; ++j) {
      const V q = L::load(cells + j * stride);
      label = L::pick(q < value, L::of(static_cast<T>(j)), label);
      doubt = L::min(doubt, L::max(q, value));
      value = L::min(value, q);
    }
  }

  BOTRYS_LANE void given(T* cells, Index stride, int k, V labels, V weight) {
    value = sharpness = doubt = label = L::of(0);
    for (int j = 0; j < k; ++j)
      L::store(L::pick(labels == L::of(static_cast<T>(j)), weight, L::of(0)), cells + j * stride);
  }

  template <bool Labelled>
  BOTRYS_LANE void by(const MixturePlan& plan, const T* parameters, T* cells, Index stride, V weight) {
    if (plan.sharing == Sharing::gaussian)
      return gaussian<Labelled>(cells, stride, plan.k, parameters, parameters + plan.factor(0), weight);
    if (plan.sharing == Sharing::fuzzy)
      return fuzzy<Labelled>(cells, stride, plan.k, static_cast<T>(plan.power), weight);
    nearest(cells, stride, plan.k);
  }

  BOTRYS_LANE static V exp_or_zero(V x) {
    return L::pick(x > L::of(kLeastLog), L::exp_in_range(L::max(x, L::of(kLeastLog))), L::of(0));
  }
};
