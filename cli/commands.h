// Each function adds one command, which runs as its callback.
#pragma once

#include <CLI/CLI.hpp>

namespace botrys::cli {

void add_kmeans(CLI::App& app);
void add_pam(CLI::App& app);
void add_gmm(CLI::App& app);
void add_fuzzy(CLI::App& app);
void add_overlap(CLI::App& app);
void add_hclust(CLI::App& app);
void add_cut(CLI::App& app);
void add_predict(CLI::App& app);
void add_project(CLI::App& app);
void add_compare(CLI::App& app);
void add_stability(CLI::App& app);
void add_study(CLI::App& app);
void add_distance(CLI::App& app);
void add_silhouette(CLI::App& app);
void add_standardize(CLI::App& app);
void add_aceclus(CLI::App& app);
void add_generate(CLI::App& app);
void add_bench(CLI::App& app);
void add_devices(CLI::App& app);
void add_completion(CLI::App& app);
void add_manual(CLI::App& app);

}  // namespace botrys::cli
