// Audio and Fourier transforms.
#include <bit>

#include "tensorflow/ops/family.h"

namespace graphplace::tf::ops {
namespace {

// Unless it is positive, the file decides.
Shape decode_wav(const Context& op) {
  const auto desired = [&](std::string_view name) {
    const Dim size = op.integer_attr(name);
    return size > 0 ? size : kUnknownDim;
  };
  return {desired("desired_samples"), desired("desired_channels")};
}

// A real signal's spectrum is symmetric, so only half of it is kept.
Dim frequencies(Dim length) { return length > 0 ? length / 2 + 1 : length; }

Shape spectrogram(const Context& op) {
  const Shape audio = op.input_of_rank(0, 2);
  const Dim window = size_attr(op, "window_size", 2), stride = size_attr(op, "stride", 1);
  if (window > INT32_MAX) fail("its window_size overflows 32 bits");
  Dim frames = audio[0];
  if (frames != kUnknownDim) frames = frames < window ? 0 : (frames - window) / stride + 1;
  const auto length = static_cast<Dim>(std::bit_ceil(static_cast<uint64_t>(window)));
  return {audio[1], frames, frequencies(length)};
}

Shape mfcc(const Context& op) {
  return op.input_of_rank(0, 3).slice(0, 2) + Shape{size_attr(op, "dct_coefficient_count")};
}

template <int kRank>
Shape complex_transform(const Context& op) {
  return op.input_of_rank_at_least(0, kRank);
}

template <int kRank>
Shape to_real(const Context& op) {
  return without_last(complex_transform<kRank>(op), kRank) + sizes_in(op, 1, kRank);
}

template <int kRank>
Shape from_real(const Context& op) {
  const Shape signal = to_real<kRank>(op);
  return without_last(signal, 1) + Shape{frequencies(from_end(signal, 1))};
}

// Real transforms go through the whole complex spectrum.
int64_t full_spectrum(const SizedNode& kernel) {
  const bool is_inverse = kernel.op().starts_with('I');
  return saturating_product(kernel.bytes(is_inverse ? kernel.output : kernel.inputs[0]),
                            is_inverse ? 2 : 1);
}

constexpr OpRow kSignalOps[] = {
    {"DecodeWav", {.shape = then_scalars<decode_wav>}},
    {"EncodeWav", {.shape = scalar_output, .text = Text::encoded}},
    {"AudioSpectrogram", {.shape = spectrogram}},
    {"Mfcc", {.shape = mfcc, .reach = Reach::all_but_first_axis}},
    {"BatchFFT BatchIFFT",
     {.shape = complex_transform<1>, .scratch = {1, {}, gpu::fourier_transform}}},
    {"FFT IFFT",
     {.shape = complex_transform<1>,
      .scratch = {1, {}, gpu::fourier_transform},
      .reach = Reach::last_axis}},
    {"BatchFFT2D BatchIFFT2D",
     {.shape = complex_transform<2>, .scratch = {1, {}, gpu::fourier_transform}}},
    {"FFT2D IFFT2D",
     {.shape = complex_transform<2>,
      .scratch = {1, {}, gpu::fourier_transform},
      .reach = Reach::last_two_axes}},
    {"BatchFFT3D BatchIFFT3D",
     {.shape = complex_transform<3>, .scratch = {1, {}, gpu::fourier_transform}}},
    {"FFT3D IFFT3D",
     {.shape = complex_transform<3>,
      .scratch = {1, {}, gpu::fourier_transform},
      .reach = Reach::last_three_axes}},
    {"RFFT",
     {.shape = from_real<1>,
      .scratch = {1, full_spectrum, gpu::fourier_transform},
      .reach = Reach::last_axis}},
    {"RFFT2D",
     {.shape = from_real<2>,
      .scratch = {1, full_spectrum, gpu::fourier_transform},
      .reach = Reach::last_two_axes}},
    {"RFFT3D",
     {.shape = from_real<3>,
      .scratch = {1, full_spectrum, gpu::fourier_transform},
      .reach = Reach::last_three_axes}},
    {"IRFFT",
     {.shape = to_real<1>,
      .scratch = {1, full_spectrum, gpu::fourier_transform},
      .reach = Reach::last_axis}},
    {"IRFFT2D",
     {.shape = to_real<2>,
      .scratch = {1, full_spectrum, gpu::fourier_transform},
      .reach = Reach::last_two_axes}},
    {"IRFFT3D",
     {.shape = to_real<3>,
      .scratch = {1, full_spectrum, gpu::fourier_transform},
      .reach = Reach::last_three_axes}},
};

}  // namespace

std::span<const OpRow> signal_ops() { return kSignalOps; }

}  // namespace graphplace::tf::ops
