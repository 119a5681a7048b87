"""`qconv run` on pictures, against Pillow."""

import subprocess

import numpy as np
import pytest
from conftest import PROGRAMS, TIMEOUT_SECONDS
from PIL import Image, ImageOps, PngImagePlugin

import qconv
from qconv import v1

NOISE = Image.fromarray(
    np.random.default_rng(0).integers(0, 256, (40, 64, 3), np.uint8)
)


@pytest.fixture
def run(address, tmp_path):
    """Runs a model that returns its input, and gives what the command printed."""

    def command(data_type, layout, shape, *flags, **fields):
        x = v1.TensorInfo(
            name="x", data_type=data_type, layout=layout, shape=shape, **fields
        )
        node = v1.Node(inputs=["x"], output="y", max_pool={"kernel": [1, 1]})
        qconv.save_model(
            v1.Model(inputs=[x], nodes=[node], outputs=["y"]), tmp_path / "m"
        )
        result = subprocess.run(
            [
                PROGRAMS / "client/qconv",
                "run",
                f"--target={address}",
                "--model=m",
                *flags,
            ],
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
        )
        return result.stderr if result.returncode else result.stdout

    return command


@pytest.fixture
def sent(run, tmp_path):
    """The input that the file `picture` becomes."""

    def command(*arguments, **fields):
        assert run(*arguments, "--input=picture", "--output=y.npy", **fields) == ""
        return np.load(tmp_path / "y.npy")[0].astype(float)

    return command


@pytest.mark.parametrize("form", ["PNG", "BMP", "JPEG"])
def test_a_picture_is_resized_as_pillow_does(sent, tmp_path, form):
    NOISE.save(tmp_path / "picture", form)
    expected = np.asarray(Image.open(tmp_path / "picture").resize((20, 50)))
    found = sent(v1.DATA_TYPE_INT8, v1.LAYOUT_NHWC, [-1, 50, 20, 3])
    np.testing.assert_array_equal(found + 128, expected)


@pytest.mark.parametrize(
    ("form", "mode"),
    [("BMP", "RGBA"), *(("PNG", mode) for mode in ["RGBA", "LA", "L", "P", "1"])],
)
def test_a_picture_has_its_stored_colours(sent, tmp_path, form, mode):
    picture = NOISE.convert(mode)
    if mode.endswith("A"):
        picture.putalpha(NOISE.getchannel(0))
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"gAMA", (100_000).to_bytes(4))
    clear = {"transparency": 0} if mode in "LP" else {}
    picture.save(tmp_path / "picture", form, pnginfo=chunks, **clear)
    found = sent(v1.DATA_TYPE_UINT8, v1.LAYOUT_NHWC, [1, 40, 64, 3])
    np.testing.assert_array_equal(found, picture.convert("RGB"))


def test_a_png_of_16_bits_gives_its_high_bytes(sent, tmp_path):
    grey = np.asarray(NOISE.getchannel(0))
    Image.fromarray(grey.astype(np.uint16) << 8 | 0x55).save(
        tmp_path / "picture", "PNG"
    )
    found = sent(v1.DATA_TYPE_UINT8, v1.LAYOUT_NHWC, [1, 40, 64, 1])
    np.testing.assert_array_equal(found[..., 0], grey)


@pytest.mark.parametrize(
    ("form", "orientation"), [("PNG", 6), *(("JPEG", each) for each in range(1, 9))]
)
def test_a_photograph_is_turned_upright(sent, tmp_path, form, orientation):
    exif = Image.Exif()
    exif[0x112] = orientation
    NOISE.save(tmp_path / "picture", form, exif=exif)
    upright = ImageOps.exif_transpose(Image.open(tmp_path / "picture")).convert("L")
    found = sent(v1.DATA_TYPE_UINT8, v1.LAYOUT_NHWC, [1, *upright.size[::-1], 1])
    np.testing.assert_allclose(found[..., 0], np.asarray(upright), atol=1)


def test_a_jpeg_for_print_is_refused_by_name(run, tmp_path):
    NOISE.convert("CMYK").save(tmp_path / "picture", "JPEG")
    model = (v1.DATA_TYPE_UINT8, v1.LAYOUT_NHWC, [1, 4, 4, 3])
    assert "its colours are CMYK" in run(*model, "--input=picture", "--top=1")


def test_other_inputs_are_normalized(sent, tmp_path):
    NOISE.save(tmp_path / "picture", "PNG")
    shares = np.asarray(NOISE) / 255
    expected = ((shares - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).transpose(
        2, 0, 1
    )
    planar = (v1.LAYOUT_NCHW, [1, 3, 40, 64])
    np.testing.assert_allclose(sent(v1.DATA_TYPE_FLOAT32, *planar), expected, atol=1e-6)
    steps = {"scales": [0.015], "zero_points": [114]}
    found = sent(v1.DATA_TYPE_UINT8, *planar, quantization=steps)
    np.testing.assert_allclose(
        found, np.clip(expected / 0.015 + 114, 0, 255), atol=0.501
    )
    flags = ["--mean=0.5", "--std=0.5,0.5,0.25"]
    found = sent(v1.DATA_TYPE_FLOAT16, v1.LAYOUT_NHWC, [1, 40, 64, 3], *flags)
    np.testing.assert_allclose(found, (shares - 0.5) / [0.5, 0.5, 0.25], atol=1e-3)


def test_prints_the_likeliest_labels(run, tmp_path):
    Image.new("RGB", (9, 9), (0, 51, 204)).save(tmp_path / "picture.png")
    labels = tmp_path / "labels.txt"
    labels.write_text("red\ngreen\x1b\nblue\n", "utf-8-sig", newline="\r\n")
    model = (v1.DATA_TYPE_FLOAT32, v1.LAYOUT_NHWC, [1, 1, 1, 3], "--input=picture.png")
    flags = ["--mean=0", "--std=1", "--top=2", "--labels=labels.txt"]
    assert run(*model, *flags) == " 80.0%  blue\n 20.0%  green\\x1b\n"
    # Scores past 1 go through a softmax.
    assert run(*model, "--mean=0", "--std=0.2", "--top=1") == " 93.6%  2\n"
    labels.write_text("background\nred\ngreen\nblue\n")
    assert "4 labels for the model's 3 classes" in run(*model, *flags)
    wide = (v1.DATA_TYPE_FLOAT32, v1.LAYOUT_NHWC, [1, 1, 1, 4], "--input=picture.png")
    assert "1 or 3 channels" in run(*wide, "--top=1")


def test_missing_labels_are_refused_before_the_run(run, tmp_path):
    NOISE.save(tmp_path / "picture.png")
    model = (v1.DATA_TYPE_UINT8, v1.LAYOUT_NHWC, [1, 1, 1, 3], "--input=picture.png")
    assert "none.txt" in run(*model, "--labels=none.txt", "--output=y.npy")
    assert not (tmp_path / "y.npy").exists()
