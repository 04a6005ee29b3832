// Audio and Fourier transforms.
#include <bit>

#include "analysis/shapes/common.h"
#include "tensorflow/ops/families.h"

namespace graphplace::shapes {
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

constexpr Rule kSignalRules[] = {
    {"DecodeWav", then_scalars<decode_wav>},
    {"EncodeWav", scalar_output},
    {"AudioSpectrogram", spectrogram},
    {"Mfcc", mfcc},
    {"BatchFFT BatchIFFT FFT IFFT", complex_transform<1>},
    {"BatchFFT2D BatchIFFT2D FFT2D IFFT2D", complex_transform<2>},
    {"BatchFFT3D BatchIFFT3D FFT3D IFFT3D", complex_transform<3>},
    {"RFFT", from_real<1>},
    {"RFFT2D", from_real<2>},
    {"RFFT3D", from_real<3>},
    {"IRFFT", to_real<1>},
    {"IRFFT2D", to_real<2>},
    {"IRFFT3D", to_real<3>},
};

}  // namespace

std::span<const Rule> signal_rules() { return kSignalRules; }

}  // namespace graphplace::shapes
