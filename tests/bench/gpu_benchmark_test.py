"""The parts of bench/gpu that need no NVIDIA card. The worker runs on POCL."""

import pytest
from conftest import PROGRAMS

from child_process import WorkerError
from cudnn_candidates import History, forms
from cudnn_graph import Config
from layer_file import Layer, Shape, read_layers
from report import CUDNN, FP16, OURS, Row, Table
from worker_process import Worker

HEADER = (
    "network,height,width,in_channels,out_channels,kernel_h,kernel_w,"
    "stride,pad,dilation,groups,count\n"
)
SMALL = Shape(9, 7, 32, 16, 3, 3, 2, 1, 1, 1)
WORKER = PROGRAMS / "bench/gpu/worker"


def test_a_layers_file_is_read_or_its_bad_row_named(tmp_path):
    path = tmp_path / "layers.csv"
    text = HEADER.upper() + '"n",9,7,32,16,3,3,2,1,1,1,2\n'
    path.write_text(text.replace(",", ";"), "utf-8-sig")
    assert read_layers(path, PROGRAMS) == [Layer("n", SMALL, 2)]
    path.write_text(text + "n,9,7,32,16,3,3,0,1,1,1,2")
    with pytest.raises(ValueError, match='line 3: stride: got "0"'):
        read_layers(path, PROGRAMS)


def test_a_stem_also_gets_the_space_to_depth_form():
    assert forms(Shape(224, 224, 3, 64, 7, 7, 2, 3, 1, 1)) == {
        "4->64": Shape(224, 224, 4, 64, 7, 7, 2, 3, 1, 1),
        "space-to-depth": Shape(115, 115, 16, 64, 4, 4, 1, 0, 1, 1),
    }
    assert forms(SMALL) == {"": SMALL}


def test_history_keeps_platforms_apart(tmp_path):
    path = tmp_path / "history.json"
    tried = {"a": {Config(4, ((24, 9), (2, -1))): 1.5}, "b": {Config(7): 2.5}}
    for platform, times in tried.items():
        history = History(path, platform)
        history.times(SMALL, 32).update(times)
        history.save()
    for platform, times in tried.items():
        assert History(path, platform).times(SMALL, 32) == times
        assert History(path, platform).times(SMALL, 1) == {}
    path.write_text("[]")
    with pytest.raises(ValueError, match="not a search history"):
        History(path, "a")


def test_totals_are_weighted_and_leave_out_a_side_that_missed_a_row(capsys):
    table = Table("n", 1, [OURS, CUDNN, FP16])
    table.add(Row("a", 3, 0.5, {OURS: 1, CUDNN: 4, FP16: 1}))
    table.add(Row("b", 1, 1, {OURS: 7, CUDNN: 8}))
    table.finish(show_tiles=False)
    total = "| **total** | 4 | 10.0 | 20.0 | - | - | - | 2.00x | - | 25% |  |"
    assert total in capsys.readouterr().out


def test_a_floor_is_the_longer_of_arithmetic_and_bytes():
    shape = Shape(10, 10, 64, 32, 1, 1, 2, 0, 1, 1)
    operations, size = 2 * 25 * 64 * 32, 25 * 64 + 64 * 32 + 25 * 32
    int8, binary = Layer("n", shape, 1), Layer("binary_n", shape, 1)
    assert int8.floor_microseconds(1, 1, 10**6) == pytest.approx(operations / 1e6)
    assert int8.floor_microseconds(1, 10**6, 1) == pytest.approx(size / 1e3)
    assert binary.floor_microseconds(1, 10**6, 1) == pytest.approx(size / 8e3)


def test_worker_verifies_times_and_tunes():
    layers = [Layer("n", SMALL, 1), Layer("binary_n", SMALL, 1)]
    worker = Worker(WORKER, ["--tune"])
    worker.start_building(layers)
    worker.finish_building()
    with pytest.raises(WorkerError, match="unexpected command"):
        worker.time(1)
    for layer in layers:
        kernel = worker.load(layer, batch=3)
        tuned, tiles = worker.tune()
        assert layer.is_binary == ("binary" in kernel)
        assert {*kernel.split(" + "), *tuned.split(" + ")} <= set(tiles)
        assert min(worker.time(2), worker.time_tuned(2)) > 0


def test_worker_names_a_missing_device():
    with pytest.raises(WorkerError, match="opencl:99"):
        Worker(WORKER, ["--device=opencl:99"])
