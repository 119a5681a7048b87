"""`./run bench nodes`."""

import pytest
from conftest import PROGRAMS
from node_cases import cases

import nodes
from qconv import v1


def test_every_kind_of_node_has_rows_that_the_server_takes(client):
    kinds = set()
    for case in cases(30):
        client.delete_model(client.create_model(case.model))
        kinds.add(case.model.nodes[0].WhichOneof("layer"))
    layer = v1.Node.DESCRIPTOR.oneofs_by_name["layer"]
    assert kinds == {field.name for field in layer.fields}


def test_a_row_has_both_sizes(capsys):
    flags = ["--only=^activate erf, float32", "--pixels=30", "--seconds=0.001"]
    assert nodes.main([*flags, f"--programs={PROGRAMS}"]) == 0
    header, _, *rows, _, _ = capsys.readouterr().out.splitlines()
    assert "300 pixels" in header
    assert len(rows) == 3
    for row in rows:
        assert [float(cell) >= 0 for cell in row.split("|")[2:-1]] == [True] * 4


@pytest.mark.parametrize("only", ["(", "no such node"])
def test_a_useless_filter_is_refused(only, capsys):
    with pytest.raises(SystemExit):
        nodes.main([f"--only={only}"])
    assert "--only: " in capsys.readouterr().err
