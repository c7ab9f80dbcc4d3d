// Writing results. A file appears whole or not at all, and its extension chooses .npy or delimited text.
// The path "-" is standard output.
#pragma once

#include <botrys/dataset.h>
#include <botrys/gmm.h>
#include <botrys/hclust.h>
#include <botrys/project.h>
#include <botrys/silhouette.h>

namespace botrys {

enum class FileKind { table, model, plot, report };

/// Throws FileError now if `path` could not be written later, and UsageError if it names another format.
void check_writable(const std::string& path, FileKind kind = FileKind::table);

// These write one result for each row of the table: as text, beside the table's own columns; as .npy, alone.
// A dropped row has empty cells, or -1 or NaN.

void write_labels(Context& context, const std::string& path, const Dataset& dataset,
                  std::span<const Label> labels);

/// `cluster`, `uncertainty` and `log_density`; as .npy, the last two.
void write_scores(Context& context, const std::string& path, const Dataset& dataset,
                  const Assignment& result);

/// k values for each row, as `cluster_0`, `cluster_1`, ... Of the table's own columns it has only the
/// identifier.
void write_memberships(Context& context, const std::string& path, const Dataset& dataset,
                       std::span<const double> memberships);

/// `neighbor` and `silhouette`; as .npy, the widths. The result belongs to the dataset's groups.
void write_silhouette(Context& context, const std::string& path, const Dataset& dataset,
                      const SilhouetteResult& result);

/// The dataset's values: in place of the columns that they came from, or after them if they are new.
void write_values(Context& context, const std::string& path, const Dataset& dataset);

/// The coordinates, as `pc1`, `pc2`, ...
void write_projection(Context& context, const std::string& path, const Dataset& dataset,
                      const Projection& projection);

/// The whole stream; as text, with the names of the dataset's rows.
void write_distances(Context& context, const std::string& path, const Dataset& dataset,
                     DistanceStream& stream);

/// Throws UsageError unless the name ends in .npy, .csv, .tsv or .nwk.
void check_tree_path(const std::string& path);

/// SciPy's linkage matrix, or as .nwk Newick, with the names of the dataset's rows if there is one.
void write_tree(Context& context, const std::string& path, const Tree& tree,
                const Dataset* dataset = nullptr);

/// From a linkage matrix.
Tree read_tree(Context& context, const std::string& path);

/// Locations and scales in the layout of SAS's OUTSTAT, which the method `in` reads.
void write_scaling(const std::string& path, const Dataset& dataset, const Scaling& scaling, bool by_group);

}  // namespace botrys
