// Ops that resize, crop, decode and pick boxes from images.

#include "tensorflow/ops/family.h"

namespace graphplace::tf::ops {
namespace {

template <int kSizeInput>
Shape resize(const Context& op) {
  const Shape input = op.input_of_rank(0, 4);
  return input.slice(0, 1) + sizes_in(op, kSizeInput, 2) + input.slice(3);
}

Shape crop_and_resize(const Context& op) {
  const Dim boxes =
      require_same(op.input_of_rank(1, 2), 0, op.input_of_rank(2, 1), 0, "numbers of boxes");
  return Shape{boxes} + resize<3>(op).slice(1);
}

Shape random_crop(const Context& op) {
  return sizes_in(op, 1, 2) + op.input_of_rank(0, 3).slice(2);
}

// 0 asks for as many as the file has.
Dim decoded_channels(const Context& op) {
  const Dim channels = size_attr(op, "channels");
  return channels == 0 ? kUnknownDim : channels;
}

Shape decode(const Context& op) { return {kUnknownDim, kUnknownDim, decoded_channels(op)}; }

// An animation gets an axis for its frames, and only the file says whether it is one.
Shape decode_any(const Context& op) {
  return op.attr("expand_animations").is_true() ? Shape() : decode(op);
}

// The window is the top, the left, the height and the width.
Shape decode_and_crop(const Context& op) {
  return sizes_in(op, 1, 4).slice(2) + Shape{decoded_channels(op)};
}

Shape encode_each(const Context& op) { return without_last(op.input_of_rank_at_least(0, 3), 3); }

// The crop's start and size, which keep every channel, and its box.
Outputs distorted_box(const Context& op) {
  const Shape image = sizes_in(op, 0, 3);
  const auto side = [&](int axis) {
    const Dim size = op.at_most(image[axis]);
    return size == kUnknownDim ? kUnknownValue : size;
  };
  return {{{3}, Values{kUnknownValue, kUnknownValue, 0}},
          {{3}, Values{side(0), side(1), -1}},
          {{1, 1, 4}}};
}

Shape selected_boxes(const Context& op) {
  const Dim boxes =
      require_same(op.input_of_rank(0, 2), 0, op.input_of_rank(1, 1), 0, "numbers of boxes");
  const Dim limit = op.size_in(2);
  if (op.attr("pad_to_max_output_size").is_true()) return {limit};
  return {op.at_most(tighter(boxes, limit))};
}

Outputs selected_boxes_and_scores(const Context& op) {
  const Shape selected = selected_boxes(op);
  return {{selected}, {selected}, {Shape::scalar()}};
}

Outputs combined_selection(const Context& op) {
  const Shape scores = op.input_of_rank(1, 3);
  const Dim batch = require_same(op.input_of_rank(0, 4), 0, scores, 0, "batch sizes");
  Dim kept = op.size_in(3);
  if (op.attr("pad_per_class").is_true())
    kept = dim_min(kept, dim_product(op.size_in(2), scores[2]));
  return {{{batch, kept, 4}}, {{batch, kept}}, {{batch, kept}}, {{batch}}};
}

Outputs box_proposals(const Context& op) {
  const Dim batch = op.input_of_rank(0, 4)[0], kept = size_attr(op, "post_nms_topn");
  return {{{batch, kept, 4}}, {{batch, kept}}};
}

Task describe_resize(const NodeView& op) {
  using enum Resample::Method;
  const Resample resample = {.method = mentions(op.op(), "Nearest")   ? nearest
                                       : mentions(op.op(), "Bicubic") ? cubic
                                                                      : linear,
                             .is_gradient = op.op().ends_with("Grad")};
  return resample_of(op, resample);
}

constexpr Op kResize = {.shape = resize<1>, .reach = Reach::all_but_first_axis};
constexpr Op kResizeGradient = {.shape = per_example<0, same_as<1>>,
                                .scratch = {1, {}, gpu::float32_sums}};

constexpr OpRow kImageOps[] = {
    {"AdjustContrast AdjustContrastv2", {.shape = same_as_input, .reach = Reach::last_three_axes}},
    {"AdjustHue",
     {.shape = same_as_input, .overwrites = Overwrites::first, .reach = Reach::last_axis}},
    {"AdjustSaturation HSVToRGB", {.shape = same_as_input, .reach = Reach::last_axis}},
    {"RGBToHSV",
     {.shape = same_as_input, .scratch = {1, {}, gpu::colour_ranges}, .reach = Reach::last_axis}},
    {"DrawBoundingBoxes DrawBoundingBoxesV2 ImageProjectiveTransform",
     {.shape = same_as_input, .reach = Reach::all_but_first_axis}},
    {"ExtractGlimpse ExtractGlimpseV2 ResizeArea ScaleAndTranslate", kResize},
    {"ResizeBicubic ResizeBilinear ResizeNearestNeighbor",
     kResize.with({.kernel = describe_resize})},
    {"ResizeNearestNeighborGrad", {.shape = resize<1>, .kernel = describe_resize}},
    {"ImageProjectiveTransformV2 ImageProjectiveTransformV3",
     {.shape = resize<2>, .reach = Reach::all_but_first_axis}},
    {"QuantizedResizeBilinear", {.shape = then_scalars<resize<1>>}},
    {"ResizeBicubicGrad ResizeBilinearGrad", kResizeGradient.with({.kernel = describe_resize})},
    {"ScaleAndTranslateGrad", kResizeGradient},
    {"CropAndResize", {.shape = crop_and_resize}},
    {"CropAndResizeGradBoxes", {.shape = same_as<2>}},
    {"CropAndResizeGradImage", {.shape = described_by<3>}},
    {"RandomCrop", {.shape = random_crop, .reach = Reach::as_shapes_show}},
    {"DecodeBmp DecodeJpeg DecodePng", {.shape = decode}},
    {"DecodeGif", {.shape = always<kUnknownDim, kUnknownDim, kUnknownDim, 3>}},
    {"DecodeImage", {.shape = decode_any}},
    {"DecodeAndCropJpeg", {.shape = decode_and_crop}},
    {"ExtractJpegShape", {.shape = always<3>}},
    {"EncodeJpeg", {.shape = scalar_output, .text = Text::encoded}},
    {"EncodeJpegVariableQuality", {.shape = scalar_output}},
    {"EncodePng", {.shape = encode_each, .text = Text::encoded}},
    {"SampleDistortedBoundingBox SampleDistortedBoundingBoxV2 StatelessSampleDistortedBoundingBox",
     {.shape = distorted_box}},
    {"NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionV4 "
     "NonMaxSuppressionWithOverlaps",
     {.shape = then_scalars<selected_boxes>, .scratch = {2, {}, gpu::box_overlaps}}},
    {"NonMaxSuppressionV5", {.shape = selected_boxes_and_scores}},
    {"CombinedNonMaxSuppression", {.shape = combined_selection}},
    {"GenerateBoundingBoxProposals", {.shape = box_proposals}},
};

}  // namespace

std::span<const OpRow> image_ops() { return kImageOps; }

}  // namespace graphplace::tf::ops
