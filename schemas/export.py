"""Exports what graphplace knows of TensorFlow from the installed one, which must be a CUDA build.

usage: python schemas/export.py

Writes catalogs/tensorflow-MAJOR.MINOR.json and the message layouts under proto/.
"""

from pathlib import Path

import tensorflow as tf
from export_catalog import export_catalog
from export_layouts import export_layouts


def main() -> None:
    here = Path(__file__).resolve().parent
    release = ".".join(tf.__version__.split(".")[:2])
    credit = f"From TensorFlow {tf.__version__}, by The TensorFlow Authors, Apache License 2.0."
    export_catalog(here / "catalogs" / f"tensorflow-{release}.json", credit)
    export_layouts(here / "proto", credit)


if __name__ == "__main__":
    main()
