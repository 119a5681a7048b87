"""The benchmarks' chart."""

from xml.etree import ElementTree

from draw_chart import draw


def test_the_chart_names_every_layer_and_setting(tmp_path):
    rows = [("one", "8->8", 3.0), ("two", "8->8", 0.5), ("two", "a&$b$", 2.0)]
    draw("Speed", rows, path := tmp_path / "chart.svg")
    texts = {text.strip() for text in ElementTree.parse(path).getroot().itertext()}
    assert {"Speed", "one", "two", "8->8", "a&$b$", "1x"} <= texts
