"""The chart of the CPU layers' benchmark."""

from xml.etree import ElementTree

from draw_chart import draw


def test_the_chart_names_every_layer_and_setting(tmp_path):
    rows = [f"{s}\t{layer}\t300" for s in ("one", "two") for layer in ("8->8", "a&$b$")]
    draw("\n".join(["Speed", *rows]), path := tmp_path / "chart.svg")
    texts = {text.strip() for text in ElementTree.parse(path).getroot().itertext()}
    assert {"Speed", "one", "two", "8->8", "a&$b$", "1x"} <= texts
