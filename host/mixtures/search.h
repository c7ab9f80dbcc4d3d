// The best fit for each family and k.
#pragma once

#include "host/mixtures/em.h"

namespace botrys {

inline constexpr double kLooseTolerance = 1e-5, kCloseTolerance = 1e-7;

GmmFit summary_of(const EmFit& fit, double total_weight, double tolerance);

/// What the search maximizes; minus infinity for a singular fit.
double score_of(const GmmFit& fit, bool by_icl);

/// The fits that could still turn out best, the best first. They are thin only if all are.
std::vector<EmFit*> contenders(std::span<EmFit> fits, double total_weight, bool by_icl, std::size_t most,
                               double margin);

/// `cells` have only their family, k and columns, and are in order of k. Each becomes the best from several
/// starts, which are made on a sample if the rows are many.
void fit_from_own_starts(Context& context, Em& em, const GmmOptions& options, bool full,
                         std::span<EmFit> cells);

/// The memory that the starts take if they are made on all rows, and otherwise 0.
Index bytes_for_starts(const SpreadRows& rows, Index last_k, bool full, bool wide);

/// Marks the fits in which a component has too few rows for its covariance, or sits on one of a column's
/// steps.
void mark_thin(std::span<EmFit> fits, const Em& em, const GmmOptions& options);

}  // namespace botrys
