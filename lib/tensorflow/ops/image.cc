// Ops that resize, crop, decode and pick boxes from images.
#include <algorithm>

#include "analysis/shapes/common.h"
#include "tensorflow/ops/families.h"

namespace graphplace::shapes {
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

constexpr Rule kImageRules[] = {
    {"AdjustContrast AdjustContrastv2 AdjustHue AdjustSaturation DrawBoundingBoxes "
     "DrawBoundingBoxesV2 HSVToRGB ImageProjectiveTransform RGBToHSV",
     same_as_input},
    {"ExtractGlimpse ExtractGlimpseV2 ResizeArea ResizeBicubic ResizeBilinear "
     "ResizeNearestNeighbor ResizeNearestNeighborGrad ScaleAndTranslate",
     resize<1>},
    {"ImageProjectiveTransformV2 ImageProjectiveTransformV3", resize<2>},
    {"QuantizedResizeBilinear", then_scalars<resize<1>>},
    {"ResizeBicubicGrad ResizeBilinearGrad ScaleAndTranslateGrad", per_example<0, same_as<1>>},
    {"CropAndResize", crop_and_resize},
    {"CropAndResizeGradBoxes", same_as<2>},
    {"CropAndResizeGradImage", described_by<3>},
    {"RandomCrop", random_crop},
    {"DecodeBmp DecodeJpeg DecodePng", decode},
    {"DecodeGif", always<kUnknownDim, kUnknownDim, kUnknownDim, 3>},
    {"DecodeImage", decode_any},
    {"DecodeAndCropJpeg", decode_and_crop},
    {"ExtractJpegShape", always<3>},
    {"EncodeJpeg EncodeJpegVariableQuality", scalar_output},
    {"EncodePng", encode_each},
    {"SampleDistortedBoundingBox SampleDistortedBoundingBoxV2 StatelessSampleDistortedBoundingBox",
     distorted_box},
    {"NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionV4 "
     "NonMaxSuppressionWithOverlaps",
     then_scalars<selected_boxes>},
    {"NonMaxSuppressionV5", selected_boxes_and_scores},
    {"CombinedNonMaxSuppression", combined_selection},
    {"GenerateBoundingBoxProposals", box_proposals},
};

}  // namespace

std::span<const Rule> image_rules() { return kImageRules; }

}  // namespace graphplace::shapes
