"""The custom operator that ends TFLite's single-shot detectors."""

import numpy as np

from qconv import v1
from qconv.importer.errors import require
from qconv.importer.tflite.graph import Graph, check_type, constant, fixed_shape
from qconv.importer.tflite.reader import Operator, Tensor

_DEFAULT_PER_CLASS = 100
# In a row of DetectBoxes.
_CLASS, _SCORE, _COUNT = 4, 5, 7


def _anchors(tensor: Tensor) -> list[float]:
    check_type(tensor, "uint8", "float32")
    values = constant(tensor).astype(np.float32)
    if tensor.type == "uint8":
        values = (values - tensor.zero_point) * tensor.scale
    return list(values.ravel().tolist())


def _layer(op: Operator, columns: int) -> v1.DetectBoxes:
    layer = v1.DetectBoxes(
        anchors=_anchors(op.input(2)),
        divisors=[op.custom_float(f"{letter}_scale") for letter in "yxhw"],
        background_classes=columns - op.custom_option("num_classes"),
        min_score=op.custom_float("nms_score_threshold"),
        max_overlap=op.custom_float("nms_iou_threshold"),
        max_detections=op.custom_option("max_detections"),
    )
    counts = [layer.max_detections, columns - layer.background_classes]
    if op.custom_option("use_regular_nms", 0):
        layer.max_per_class = op.custom_option(
            "detections_per_class", _DEFAULT_PER_CLASS
        )
        counts.append(layer.max_per_class)
    is_sound = (
        min(counts) > 0
        and layer.background_classes >= 0
        and 0 <= layer.max_overlap <= 1
        and not np.isnan(layer.min_score)
        and all(0 < divisor < np.inf for divisor in layer.divisors)
    )
    if not is_sound:
        raise ValueError("a count, a threshold or a scale is out of its range")
    classes = op.custom_option("max_classes_per_detection")
    require(classes == 1, f"max_classes_per_detection: got {classes}, expected 1")
    return layer


def detection_post_process(graph: Graph, op: Operator) -> None:
    encodings, scores = op.input(0), op.input(1)
    sources = [graph.read(encodings), graph.read(scores)]
    (batch, anchors, numbers), (*leading, columns) = map(
        fixed_shape, (encodings, scores)
    )
    layer = _layer(op, columns)
    if (
        leading != [graph.batch, anchors]
        or batch != graph.batch
        or numbers < 4
        or len(layer.anchors) != 4 * anchors
    ):
        raise ValueError(
            f"got the shapes {[list(each.shape) for each in op.all_inputs()]},"
            " expected 4 numbers, the scores and 4 numbers for each anchor"
        )
    boxes, classes, best, found = op.outputs
    rows, count = (
        graph.add_step(layer, sources, f"{boxes.name}/rows"),
        layer.max_detections,
    )
    for output, shape, column, sizes in [
        (boxes, (batch, count, 4), 0, (count, 4)),
        (classes, (batch, count), _CLASS, (count, 1)),
        (best, (batch, count), _SCORE, (count, 1)),
        (found, (batch,), _COUNT, (1, 1)),
    ]:
        check_type(output, "float32")
        part = v1.Slice(starts=[0, column], sizes=sizes)
        graph.write(output, shape, part, [rows], image=sizes)


CONVERTERS = {"CUSTOM 'TFLite_Detection_PostProcess'": detection_post_process}
