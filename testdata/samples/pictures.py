"""Ops that resize, crop, decode and pick boxes from images."""

import struct

import tensorflow.compat.v1 as tf

from samples.common import Sampler, raw

# Files of one pixel.
GIF = b"GIF89a\1\0\1\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\1\0\1\0\0\2\2D\1\0;"
BMP = b"BM" + struct.pack("<6i2h", 58, 0, 54, 40, 1, 1, 1, 24) + bytes(28)


def geometry(s: Sampler) -> None:
    size, boxes = [s.batch, 5], s.rows[:, :4] * [0, 0, 1, 1]
    colours = s.images[..., :3]
    s.add_with_gradients(
        raw("ResizeBicubic", s.images, size),
        raw("ResizeNearestNeighbor", s.images, size),
        raw("ScaleAndTranslate", s.images, size, [1.0, 1.0], [0.0, 0.0]),
        raw("CropAndResize", s.images, boxes[:4], s.ids[:4], size),
        raw("RGBToHSV", colours),
    )
    bilinear = {"interpolation": "BILINEAR"}
    s.add(
        raw("ResizeArea", s.images, size),
        raw("ImageProjectiveTransformV2", s.images, s.rows, size, **bilinear),
        raw("ImageProjectiveTransformV3", s.images, s.rows, size, 0.0, **bilinear),
        [raw(f"ExtractGlimpse{v}", s.images, size, s.rows[:, :2]) for v in ("", "V2")],
        [raw(f"Adjust{what}", colours, 0.5) for what in ("Contrastv2", "Hue", "Saturation")],
        raw("HSVToRGB", colours),
        raw("DrawBoundingBoxes", s.images, boxes[:, tf.newaxis]),
        raw("DrawBoundingBoxesV2", s.images, boxes[:, tf.newaxis], boxes),
    )
    image = s.images[0]
    arguments = [tf.shape(image), boxes[tf.newaxis]]
    crop = raw("SampleDistortedBoundingBoxV2", *arguments, 0.1)
    s.add(
        crop,
        raw("SampleDistortedBoundingBox", *arguments),
        raw("StatelessSampleDistortedBoundingBox", *arguments, 0.1, [1, 2]),
    )
    s.add_open(tf.slice(image, *crop[:2]), 0, 1)


def files(s: Sampler) -> None:
    pixels = tf.cast(s.images[..., :3], tf.uint8)
    jpeg, png = raw("EncodeJpeg", pixels[0]), raw("EncodePng", pixels[0])
    s.add(
        jpeg,
        png,
        raw("EncodePng", pixels),
        raw("EncodeJpegVariableQuality", pixels[0], 50),
        raw("ExtractJpegShape", jpeg),
        raw("DecodeAndCropJpeg", jpeg, [1, 2, s.batch, 4], channels=3),
    )
    s.add_open(raw("DecodeJpeg", jpeg, channels=1), 0, 1)
    s.add_open(raw("DecodePng", png), 0, 1, 2)
    s.add_open(raw("DecodeImage", png, channels=4, expand_animations=False), 0, 1)
    s.add_open(raw("DecodeGif", GIF), 0, 1, 2)
    s.add_open(raw("DecodeBmp", BMP, channels=3), 0, 1)


def selections(s: Sampler) -> None:
    boxes, scores = s.rows[:, :4], s.rows[:, 0]
    arguments = [boxes, scores, 9, 0.5, 0.0, 0.0]
    for version, count in (("", 3), ("V2", 4), ("V3", 5)):
        s.add_open(raw(f"NonMaxSuppression{version}", *arguments[:count]), 0)
    overlaps = tf.eye(s.batch)
    s.add_open(raw("NonMaxSuppressionWithOverlaps", overlaps, *arguments[1:5]), 0)
    for version, count in (("V4", 5), ("V5", 6)):
        op = f"NonMaxSuppression{version}"
        s.add(raw(op, *arguments[:count], pad_to_max_output_size=True))
        s.add_open(raw(op, *arguments[:count])[0], 0)
    for pad in (False, True):
        arguments = [s.images[:, :, :1], s.images[:, :, :3, 0], 2, 10, 0.5, 0.0]
        s.add(raw("CombinedNonMaxSuppression", *arguments, pad_per_class=pad))


SAMPLES = (geometry, files, selections)
