"""save_model and load_model."""

import hashlib
import os

import doubler
import pytest

import qconv
from qconv import v1


@pytest.fixture
def path(tmp_path):
    qconv.save_model(doubler.model(), tmp_path / "m.qconv")
    return tmp_path / "m.qconv"


def test_a_file_is_a_serialized_model_behind_its_digest(path):
    body, data = doubler.model().SerializeToString(), path.read_bytes()
    assert data == b"\x32\x20" + hashlib.sha256(body).digest() + b"\x32\x00" + body
    assert v1.Model.FromString(data) == doubler.model()
    for source in [path, str(path), data, body]:
        assert qconv.load_model(source) == doubler.model()


def test_an_edited_model_is_saved_with_a_new_digest(path):
    model = qconv.load_model(path)
    model.name, model.file_digest = "edited", b"stale"
    qconv.save_model(model, path)
    assert qconv.load_model(path).name == "edited"


def test_every_change_of_a_byte_and_of_the_length_is_refused(path):
    good = path.read_bytes()
    damaged = [good + b"\x0a\x01x", good + good, good[:34] + good[36:]]
    for at in range(len(good)):
        damaged.append(good[:at])
        damaged.append(good[:at] + bytes(len(good) - at))
        damaged += [good[:at] + bytes([b]) + good[at + 1 :] for b in range(256)]
    for data in set(damaged) - {good}:
        with pytest.raises(ValueError, match=r"damaged|no bytes"):
            qconv.load_model(data)


def test_a_file_without_a_digest_must_reach_its_outputs():
    model = doubler.model()
    assert qconv.load_model(model.SerializeToString()) == model
    model.ClearField("outputs")
    with pytest.raises(ValueError, match="damaged"):
        qconv.load_model(model.SerializeToString())


def test_a_refusal_names_the_file(path):
    path.write_bytes(v1.Model(name="m", file_digest=b"x").SerializeToString())
    with pytest.raises(ValueError, match=r"m\.qconv.*damaged"):
        qconv.load_model(path)


def test_a_failed_save_leaves_the_old_file_and_nothing_else(path, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match=r"No space.*m\.qconv"):
        qconv.save_model(v1.Model(name="new"), path)
    assert qconv.load_model(path) == doubler.model()
    assert list(path.parent.iterdir()) == [path]


def test_a_save_keeps_the_link_and_the_permissions(path):
    link = path.with_name("link.qconv")
    link.symlink_to(path)
    path.chmod(0o600)
    qconv.save_model(v1.Model(name="new"), link)
    assert qconv.load_model(path).name == "new"
    assert path.stat().st_mode & 0o777 == 0o600
