"""Prints the five likeliest labels of a photograph, by an ImageNet classifier."""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image

import qconv

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", type=Path, help="a .qconv that takes uint8 pixels")
parser.add_argument("photograph", type=Path)
parser.add_argument("labels", type=Path, help="one a line")
parser.add_argument("--target", default="127.0.0.1:50051")
arguments = parser.parse_args()

with qconv.Client(arguments.target) as client:
    model = client.create_model(
        qconv.load_model(arguments.model), timeout=30, wait_for_ready=True
    )
    _, height, width, _ = model.info.inputs[0].shape
    picture = Image.open(arguments.photograph).convert("RGB").resize((width, height))
    scores = client.run(model, np.asarray(picture)[np.newaxis]).output[0]

quantization = model.info.outputs[0].quantization
chances = (scores.astype(float) - quantization.zero_points[0]) * quantization.scales[0]
labels = arguments.labels.read_text().splitlines()
for index in np.argsort(-chances, kind="stable")[:5]:
    print(f"{chances[index]:6.1%}  {labels[index]}")
