// What each cluster is like, column by column, in the user's own units and words.
#pragma once

#include <botrys/dataset.h>

#include "host/moments.h"

namespace botrys::plots {

struct Stand {
  double value = NAN;  ///< The mean of a measurement, or the share of `category`.
  double spread = 0;   ///< The standard deviation of a measurement.
  Label category = -1;
  bool is_cell = false;  ///< `value` is one row's own, and is shown without rounding.
};

struct Trait {
  struct Cluster {
    Stand usual;             ///< The mean, or the most frequent category.
    Stand distinct;          ///< The mean, or the category that is most in excess.
    Stand shown;             ///< The medoid's own cell if there is a medoid, and otherwise `usual`.
    double score = 0;        ///< Of `distinct`: its distance from all rows', in their standard deviations.
    double shown_score = 0;  ///< The same for `shown`.
    double present_fraction = 1;  ///< Of its rows that have a category, by weight.
  };

  std::string name;
  Index column = -1;                      ///< In the table, if it is there.
  std::vector<std::string> categories{};  ///< Empty for a measurement.
  std::vector<double> shares{};           ///< Of each category in all rows.
  Stand overall{};
  std::vector<Cluster> clusters{};
  double separation = 0;  ///< The mean squared score of the rows' clusters.
  bool has_missing = false;

  /// "43.2" or "male (62%)".
  std::string text(const Stand& stand, bool with_share = true) const;
};

/// Weights count, and cells that are missing do not.
std::vector<Trait> traits_of(Context& context, const Dataset& data, std::span<const Label> labels, Index k,
                             std::span<const Index> medoids);

/// For each column, the share of its sum of squares that lies between the first k groups.
std::vector<double> separations(const GroupMeans& means, Index k);

/// At most `most`, in order; of too many, those with the greatest separation.
std::vector<const Trait*> telling_traits(std::span<const Trait> traits, Index most);

}  // namespace botrys::plots
