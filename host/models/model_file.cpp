// A model as JSON. Every format that was ever released must keep opening; tests/models has a file of each.
#include <botrys/model.h>
#include <fmt/format.h>

#include <bit>
#include <map>
#include <nlohmann/json.hpp>

#include "host/io/output_file.h"
#include "host/io/tables.h"
#include "host/prepare/encoding.h"
#include "host/text.h"

namespace botrys {
namespace {

using Json = nlohmann::ordered_json;
using Method = Model::Method;

constexpr std::string_view kFormat = "botrys-model";
constexpr int kFormatVersion = 1;
constexpr std::array<std::string_view, 4> kMethods{"kmeans", "pam", "gmm", "fuzzy"};
constexpr std::array<std::string_view, 6> kMissingNames{"automatic", "drop",   "error",
                                                        "mean",      "median", "pairwise"};

int bits_of(Precision precision) { return precision == Precision::float32 ? 32 : 64; }

// NaN becomes null.
Json rows_json(std::span<const double> values, Index cols) {
  Json rows = Json::array();
  for (Index first = 0; first < std::ssize(values); first += cols)
    rows.push_back(values.subspan(first, cols));
  return rows;
}

Json column_json(const ColumnRecipe& column) {
  Json json{{"name", column.name}, {"position", column.position}, {"type", ColumnType{column.type}.name()}};
  if (column.type == ColumnType::Kind::nominal) json["numeric"] = column.numeric;
  if (column.type == ColumnType::Kind::nominal || column.type == ColumnType::Kind::ordinal)
    json["categories"] = column.categories;
  if (column.type == ColumnType::Kind::rank || column.type == ColumnType::Kind::ordinal)
    json.update({{"values", column.values}, {"ranks", column.ranks}});
  json.update({{"fill", column.fill}, {"location", column.scale.location}, {"scale", column.scale.scale}});
  return json;
}

Json recipe_json(const Recipe& recipe) {
  const auto cols = std::ssize(recipe.columns);
  Json json;
  json["input"] = {{"has_header", recipe.has_header},
                   {"width", recipe.width},
                   {"id", recipe.id},
                   {"na", recipe.na},
                   {"missing", kMissingNames.at(static_cast<std::size_t>(recipe.missing))},
                   {"precision", bits_of(recipe.precision)},
                   {"decimal_comma", recipe.decimal_comma}};
  for (const ColumnRecipe& column : recipe.columns) json["columns"].push_back(column_json(column));
  json["aceclus"] = recipe.aceclus_means.empty()
                        ? Json()
                        : Json{{"means", recipe.aceclus_means},
                               {"coefficients", rows_json(recipe.aceclus_coefficients, cols)}};
  return json;
}

Json medoids_json(const Model& model) {
  const MetricScales& scales = model.scales;
  std::vector<double> pairs;
  for (const ColumnScale& scale : scales.scales) pairs.insert(pairs.end(), {scale.location, scale.scale});
  Json json{{"medoid_rows", model.medoid_rows}, {"column_weights", model.column_weights}};
  json["metric_scales"] = {{"scales", rows_json(pairs, 2)},
                           {"means", scales.means},
                           {"whitening", rows_json(scales.whitening, model.cols)},
                           {"has_missing", scales.has_missing},
                           {"precision", bits_of(scales.precision)}};
  return json;
}

// A value in the file, with its path for messages.
class JsonField {
 public:
  JsonField(const Json& json, std::string path) : json_(json), path_(std::move(path)) {}

  JsonField operator[](const std::string& key) const {
    const std::string path = path_.empty() ? key : path_ + "." + key;
    if (!json_.is_object() || !json_.contains(key)) throw InputError(fmt::format("{} is missing", path));
    return {json_[key], path};
  }

  bool is_null() const { return json_.is_null(); }
  bool truth() const { return expect(json_.is_boolean(), "true or false").get<bool>(); }
  Index whole() const { return expect(json_.is_number_integer(), "a whole number").get<Index>(); }
  double number() const { return is_null() ? NAN : expect(json_.is_number(), "a number").get<double>(); }
  std::string text() const { return expect(json_.is_string(), "text").get<std::string>(); }

  Precision precision() const {
    expect(whole() == 32 || whole() == 64, "32 or 64");
    return whole() == 32 ? Precision::float32 : Precision::float64;
  }

  template <class Read>
  auto list(const Read& read) const {
    std::vector<std::invoke_result_t<Read, JsonField>> items;
    for (const Json& item : expect(json_.is_array(), "a list"))
      items.push_back(std::invoke(read, JsonField(item, path_)));
    return items;
  }

  std::vector<double> rows(Index cols) const {
    std::vector<double> values;
    for (const std::vector<double>& row :
         list([](const JsonField& item) { return item.list(&JsonField::number); })) {
      expect(std::ssize(row) == cols, fmt::format("rows of {}", counted(cols, "value")));
      values.insert(values.end(), row.begin(), row.end());
    }
    return values;
  }

 private:
  const Json& expect(bool met, std::string_view what) const {
    if (!met) throw InputError(fmt::format("{} must hold {}", path_, what));
    return json_;
  }

  const Json& json_;
  std::string path_;
};

ColumnRecipe read_column(const JsonField& field) {
  using Type = ColumnType::Kind;
  ColumnRecipe column{field["name"].text(), field["position"].whole(),
                      ColumnType::parse(field["type"].text()).kind};
  if (column.type == Type::nominal) column.numeric = field["numeric"].truth();
  if (column.type == Type::nominal || column.type == Type::ordinal)
    column.categories = field["categories"].list(&JsonField::text);
  if (column.type == Type::rank || column.type == Type::ordinal) {
    column.values = field["values"].list(&JsonField::number);
    column.ranks = field["ranks"].list(&JsonField::number);
  }
  column.fill = field["fill"].number();
  column.scale = {field["location"].number(), field["scale"].number()};
  return column;
}

Recipe read_recipe(const JsonField& file) {
  const JsonField input = file["input"], aceclus = file["aceclus"];
  Recipe recipe{file["columns"].list(read_column),
                input["has_header"].truth(),
                input["width"].whole(),
                input["id"].text(),
                input["na"].list(&JsonField::text),
                static_cast<Missing>(
                    parse_choice(input["missing"].text(), kMissingNames, "rule for missing cells").index),
                input["precision"].precision(),
                input["decimal_comma"].truth()};
  if (aceclus.is_null()) return recipe;
  recipe.aceclus_means = aceclus["means"].list(&JsonField::number);
  recipe.aceclus_coefficients = aceclus["coefficients"].rows(std::ssize(recipe.columns));
  return recipe;
}

void read_medoids(const JsonField& file, Model& model) {
  const JsonField scales = file["metric_scales"];
  model.medoid_rows = file["medoid_rows"].list(&JsonField::whole);
  model.column_weights = file["column_weights"].list(&JsonField::number);
  for (const ColumnRecipe& column : model.recipe.columns)
    model.kinds.push_back(model.recipe.aceclus_means.empty() ? kind_of(column.type) : ColumnKind::interval);
  model.scales = {{},
                  scales["means"].list(&JsonField::number),
                  scales["whitening"].rows(model.cols),
                  scales["has_missing"].truth(),
                  scales["precision"].precision()};
  const std::vector<double> pairs = scales["scales"].rows(2);
  for (std::size_t i = 0; i < pairs.size(); i += 2) model.scales.scales.push_back({pairs[i], pairs[i + 1]});
}

Model read_model(const JsonField& file) {
  Model model{static_cast<Method>(parse_choice(file["method"].text(), kMethods, "method").index),
              read_recipe(file), file["k"].whole()};
  const Index d = model.cols = std::ssize(model.recipe.columns);
  model.metric = Metric::parse(file["metric"].text());
  if (model.method == Method::gmm) {
    const Family family = Family::parse(file["family"].text());
    model.mixture = {family,
                     model.k,
                     d,
                     file["weights"].list(&JsonField::number),
                     file["means"].rows(d),
                     file["covariances"].rows(family.is_diagonal() ? d : d * d)};
  } else {
    model.centers = file["centers"].rows(d);
  }
  if (model.method == Method::pam) read_medoids(file, model);
  if (model.method == Method::fuzzy) model.fuzziness = file["fuzziness"].number();
  if (model.has_memberships())
    model.frame = {file["frame"]["precision"].precision(), file["frame"]["origin"].list(&JsonField::number)};
  model.check();
  return model;
}

// FNV-1a over the values, so that the layout, the order of keys and the spelling of numbers do not matter.
class Checksum {
 public:
  explicit Checksum(const Json& json) { add(json, 0); }
  std::string text() const { return fmt::format("{:016x}", hash_); }

 private:
  void add(std::string_view bytes) {
    for (const char byte : bytes) hash_ = (hash_ ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
    hash_ *= 0x100000001b3;
  }

  void add(const Json& json, int depth) {
    if (depth > 8) throw InputError("it is nested too deeply");
    if (json.is_string()) return add(json.get_ref<const std::string&>());
    if (json.is_number() && !std::isnan(json.get<double>()))
      return add(fmt::format("{:016x}", std::bit_cast<std::uint64_t>(json.get<double>() + 0.0)));
    if (!json.is_structured()) return add(json.dump());
    std::map<std::string, const Json*> members;
    for (const auto& [key, value] : json.items())
      json.is_array() ? add(value, depth + 1) : static_cast<void>(members[key] = &value);
    members.erase("checksum");
    for (const auto& [key, value] : members) add(key), add(*value, depth + 1);
    add("end");
  }

  std::uint64_t hash_ = 0xcbf29ce484222325;
};

// A line for each key, and for each column, centre or component.
std::string laid_out(const Json& json) {
  std::string text = "{";
  for (const auto& [key, value] : json.items()) {
    text += fmt::format("{}\n  \"{}\": ", text.size() > 1 ? "," : "", key);
    if (!value.is_array() || value.empty() || !value[0].is_structured()) {
      text += value.dump();
      continue;
    }
    for (const Json& item : value) text += (&item == &value[0] ? "[\n    " : ",\n    ") + item.dump();
    text += "\n  ]";
  }
  return text + "\n}\n";
}

}  // namespace

std::string_view Model::method_name() const { return kMethods.at(static_cast<std::size_t>(method)); }

std::string format_model(const Model& model) {
  model.check();
  Json json{{"format", kFormat},
            {"format_version", kFormatVersion},
            {"written_by", fmt::format("botrys {}", version())},
            {"method", model.method_name()},
            {"k", model.k},
            {"metric", model.metric.name()}};
  json.update(recipe_json(model.recipe.columns.empty() ? plain_recipe(model) : model.recipe));
  if (const Mixture& mixture = model.mixture; model.method == Method::gmm) {
    json.update({{"family", mixture.family.name()},
                 {"weights", mixture.weights},
                 {"means", rows_json(mixture.means, model.cols)},
                 {"covariances", rows_json(mixture.covariances, std::ssize(mixture.covariances) / model.k)}});
  } else {
    json["centers"] = rows_json(model.centers, model.cols);
  }
  if (model.method == Method::pam) json.update(medoids_json(model));
  if (model.method == Method::fuzzy) json["fuzziness"] = model.fuzziness;
  if (model.has_memberships())
    json["frame"] = {{"precision", bits_of(model.frame.precision)}, {"origin", model.frame.origin}};
  json["checksum"] = Checksum(json).text();
  try {
    return laid_out(json);
  } catch (const Json::type_error&) {
    throw InputError(
        "a category is not UTF-8, so the model cannot be saved; give --encoding, such as windows-1252");
  }
}

void save_model(const std::string& path, const Model& model) { write_file(path, format_model(model)); }

Model parse_model(std::string_view text, const std::string& source) {
  const Json json = Json::parse(text, nullptr, false);
  if (json.is_discarded() && text.substr(0, 100).find(kFormat) != std::string_view::npos)
    throw InputError(
        fmt::format("the model {} is damaged: it is not whole JSON; is the file truncated?", source));
  if (!json.contains("format") || json["format"] != kFormat)
    throw InputError(fmt::format("{} is not a botrys model; --save-model writes one", source));
  Index format_version = 0;
  try {
    format_version = JsonField(json, "")["format_version"].whole();
    if (format_version == kFormatVersion) {
      Model model = read_model({json, ""});
      if (json.contains("checksum") && json["checksum"] != Checksum(json).text())
        throw InputError("its checksum does not match; if it was edited on purpose, remove that key");
      return model;
    }
  } catch (const Error& error) {
    throw InputError(fmt::format("the model {} is damaged: {}", source, error.what()));
  }
  throw InputError(fmt::format("the model {} has format version {}, and botrys {} reads version {}{}", source,
                               format_version, version(), kFormatVersion,
                               format_version > kFormatVersion ? "; use a later botrys" : ""));
}

Model load_model(Context& context, const std::string& path) {
  FileReader reader(context.runtime(), path);
  return parse_model(FileBytes(reader).bytes(), source_name(path));
}

}  // namespace botrys
