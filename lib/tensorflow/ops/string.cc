// Ops that parse, split and convert strings. The user says how many values each example has.
#include <algorithm>

#include "analysis/shapes/common.h"
#include "tensorflow/ops/family.h"

namespace graphplace::tf::ops {
namespace {

using Keys = std::vector<std::string_view>;

// The strings of the constants in `count` inputs.
Keys keys_in(const Context& op, int first, int count = 1) {
  const Graph& graph = op.typed().graph();
  Keys keys;
  for (int i = first; i < std::min(first + count, op.input_count()); ++i) {
    for (const auto key : graph.attr(op.source(i).node, "value").tensor().strings())
      keys.push_back(key);
  }
  return keys;
}

int count_in(const Context& op, std::string_view types) {
  return static_cast<int>(op.attr(types).types().size());
}

// Lists the outputs of a parser, group by group.
class Features {
 public:
  Features(const Context& op, Shape examples) : op_(op), examples_(std::move(examples)) {}

  // In a sequence, an example's values are spread over its steps.
  Features& sparse(const Keys& keys, std::string_view types, bool in_steps = false) {
    std::vector<SparseTensor> tensors;
    const size_t count = count_in(op_, types);
    for (size_t i = 0; i < count; ++i) {
      const Dim each = length(keys, i);
      const Shape own = in_steps ? Shape{op_.at_most(each), op_.at_most(each)} : Shape{each};
      tensors.push_back({dim_product(elements_of(examples_), each), examples_ + own});
    }
    for (const auto part : {0, 1, 2}) {
      for (const SparseTensor& tensor : tensors) outputs_.push_back(tensor.parts()[part]);
    }
    return *this;
  }

  Features& dense(const Keys& keys, std::string_view shapes, bool in_steps = false) {
    size_t i = 0;
    for (Shape shape : op_.attr(shapes).shapes()) {
      if (in_steps) shape = Shape{kUnknownDim} + shape;
      if (shape.rank() > 0 && shape[0] == kUnknownDim) shape[0] = length(keys, i);
      outputs_.push_back({examples_ + shape});
      ++i;
    }
    return *this;
  }

  Features& lengths(std::string_view types) {
    outputs_.insert(outputs_.end(), count_in(op_, types), {examples_});
    return *this;
  }

  Features& ragged(const Keys& keys, std::string_view types, bool in_steps = false) {
    const size_t count = count_in(op_, types);
    const Dim rows = elements_of(examples_);
    for (size_t i = 0; i < count; ++i) outputs_.push_back({{dim_product(rows, length(keys, i))}});
    for (size_t i = 0; i < count; ++i) outputs_.push_back(row_splits(rows, length(keys, i)));
    for (size_t i = 0; i < count && in_steps; ++i) {
      const Dim each = length(keys, i);
      outputs_.push_back(row_splits(op_.at_most(dim_product(rows, each)), each));
    }
    return *this;
  }

  Outputs done() { return std::move(outputs_); }

 private:
  Dim length(const Keys& keys, size_t index) const {
    return op_.values_per_example(index < keys.size() ? keys[index] : "");
  }

  const Context& op_;
  Shape examples_;
  Outputs outputs_;
};

Outputs parse_example(const Context& op) {
  const int sparse = count_in(op, "sparse_types");
  return Features(op, op.input_of_rank(0, 1))
      .sparse(keys_in(op, 2, sparse), "sparse_types")
      .dense(keys_in(op, 2 + sparse, count_in(op, "Tdense")), "dense_shapes")
      .done();
}

Outputs parse_example_v2(const Context& op) {
  return Features(op, op.input(0))
      .sparse(keys_in(op, 2), "sparse_types")
      .dense(keys_in(op, 3), "dense_shapes")
      .ragged(keys_in(op, 4), "ragged_value_types")
      .done();
}

Outputs parse_single_example(const Context& op) {
  return Features(op, Shape::scalar())
      .sparse(op.attr("sparse_keys").strings(), "sparse_types")
      .dense(op.attr("dense_keys").strings(), "dense_shapes")
      .done();
}

Outputs parse_sequence(const Context& op) {
  const auto keys = [&](std::string_view name) { return op.attr(name).strings(); };
  return Features(op, op.input(0))
      .sparse(keys("context_sparse_keys"), "context_sparse_types")
      .dense(keys("context_dense_keys"), "context_dense_shapes")
      .sparse(keys("feature_list_sparse_keys"), "feature_list_sparse_types", true)
      .dense(keys("feature_list_dense_keys"), "feature_list_dense_shapes", true)
      .lengths("feature_list_dense_types")
      .done();
}

Outputs parse_sequence_v2(const Context& op) {
  return Features(op, op.input(0))
      .sparse(keys_in(op, 2), "context_sparse_types")
      .dense(keys_in(op, 3), "context_dense_shapes")
      .ragged(keys_in(op, 4), "context_ragged_value_types")
      .sparse(keys_in(op, 5), "feature_list_sparse_types", true)
      .dense(keys_in(op, 6), "feature_list_dense_shapes", true)
      .lengths("feature_list_dense_types")
      .ragged(keys_in(op, 7), "feature_list_ragged_value_types", true)
      .done();
}

Outputs split_strings(const Context& op) {
  const Dim rows = op.input_of_rank(0, 1)[0], each = op.values_per_example();
  return SparseTensor{dim_product(rows, each), {rows, each}}.parts();
}

Outputs decode_unicode(const Context& op) {
  const Dim rows = elements_of(op.input(0)), each = op.values_per_example();
  const TensorFacts characters{{dim_product(rows, each)}};
  return {row_splits(rows, each), characters, characters};
}

Shape encode_unicode(const Context& op) {
  const Dim splits = op.input_of_rank(1, 1)[0];
  return {splits > 0 ? splits - 1 : kUnknownDim};
}

// Padding adds up to a width's worth to each row.
Outputs n_grams(const Context& op) {
  const Dim words = op.input_of_rank(0, 1)[0], splits = op.input_of_rank(1, 1)[0];
  Dim count = 0, longest = 0;
  for (const int64_t width : op.attr("ngram_widths").integers()) {
    count = dim_sum(count, dim_sum(words, dim_product(splits, width)));
    longest = dim_sum(longest, dim_sum(op.facts(1).longest_row, width));
  }
  return {{{op.at_most(count)}}, {.shape = {splits}, .longest_row = longest}};
}

// Readers reshape what they decode, which tells its length.
Dim length_from_reshape(const Context& op) {
  const Graph& graph = op.typed().graph();
  for (const Use& use : graph.uses(op.node())) {
    const auto inputs = graph.data_inputs(use.consumer);
    if (use.input != 0 || graph.op(use.consumer) != "Reshape" || inputs.size() != 2) continue;
    const auto sizes = graph.attr(inputs[1].node, "value").tensor().integers(Shape::kMaxRank);
    if (!sizes || std::ranges::any_of(*sizes, [](Dim size) { return size < 0; })) continue;
    const Dim total = elements_of(Shape(*sizes)), records = elements_of(op.input(0));
    if (records > 0 && total % records == 0) return total / records;
  }
  return kUnknownDim;
}

Shape decode_raw(const Context& op) {
  const Dim length = length_from_reshape(op);
  return op.input(0) + Shape{length == kUnknownDim ? op.values_per_example() : length};
}

Shape decode_padded_raw(const Context& op) {
  const Dim width = element_bytes(op.output_dtype()).value_or(kUnknownDim);
  return op.input(0) + Shape{exact_quotient(op.size_in(1), width)};
}

Shape joined_strings(const Context& op) {
  Shape shape = op.input(0);
  for (int i = 1; i < op.input_count(); ++i) shape = broadcast(shape, op.input(i));
  return shape;
}

void hash_buckets(const Context& op, TensorFacts& output) {
  output.ranges = {{0, std::max(op.integer_attr("num_buckets"), kUnknownDim)}};
}

constexpr OpRow kStringOps[] = {
    {"ParseExample",
     {.shape = parse_example, .text = Text::shared, .reach = Reach::all_but_first_axis}},
    {"ParseExampleV2",
     {.shape = parse_example_v2, .text = Text::shared, .reach = Reach::all_but_first_axis}},
    {"ParseSingleExample", {.shape = parse_single_example, .text = Text::shared}},
    {"ParseSequenceExample ParseSingleSequenceExample",
     {.shape = parse_sequence, .text = Text::shared}},
    {"ParseSequenceExampleV2", {.shape = parse_sequence_v2, .text = Text::shared}},
    {"StringSplit StringSplitV2", {.shape = split_strings, .text = Text::shared}},
    {"UnicodeDecode UnicodeDecodeWithOffsets", {.shape = decode_unicode}},
    {"UnicodeEncode", {.shape = encode_unicode, .text = Text::encoded}},
    {"StringNGrams", {.shape = n_grams}},
    {"DecodeCSV", kPerElement.with({.text = Text::shared})},
    {"DecodeJSONExample", {.shape = same_as_input}},
    {"DecodeRaw", {.shape = decode_raw, .reach = Reach::as_shapes_show}},
    {"DecodePaddedRaw", {.shape = decode_padded_raw, .reach = Reach::as_shapes_show}},
    {"SerializeTensor", {.shape = scalar_output, .text = Text::encoded}},
    {"AsString DecodeCompressed RegexFullMatch RegexReplace StaticRegexFullMatch "
     "StaticRegexReplace StringLength StringToNumber UnicodeScript UnicodeTranscode",
     kPerElement},
    {"DecodeBase64", kPerElement.with({.text = Text::shared})},
    {"EncodeBase64", kPerElement.with({.text = Text::encoded})},
    {"StringLower StringStrip StringUpper", kPerElement.with({.text = Text::moved})},
    {"StringToHashBucket StringToHashBucketFast StringToHashBucketStrong",
     kPerElement.with({.refine = hash_buckets})},
    {"_TensorToHashBucketFast", {.shape = same_as_input}},
    {"StringJoin", {.shape = joined_strings, .text = Text::joined, .reach = Reach::as_shapes_show}},
    {"Substr", kMovesData.with({.shape = binary})},
    {"StringFormat", {.shape = scalar_output}},
};

}  // namespace

std::span<const OpRow> string_ops() { return kStringOps; }

}  // namespace graphplace::tf::ops
