"""Folders of format version 1, as release 0.1.0 wrote them. They are never made again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import armlearn
from armlearn.errors import RunFolderError

FIXTURES = Path(__file__).parents[1] / "fixtures" / "format-1"
RECORD = "run.json"
JOURNAL = "measurements.csv"
MODEL = "model.npz"
EXPECTED = {path.stem: json.loads(path.read_bytes()) for path in FIXTURES.glob("expected/*.json")}
MICROMETRE = 1e-6

every_run = pytest.mark.parametrize("run", sorted(EXPECTED), indirect=True)


@pytest.fixture
def run(request, tmp_path, monkeypatch):
    """A copy of a run, in the current folder, beside the inputs that it names."""
    name = getattr(request, "param", "loess")
    monkeypatch.chdir(tmp_path)
    shutil.copytree(FIXTURES / "inputs", "inputs")
    return shutil.copytree(FIXTURES / name, tmp_path / name)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


def assert_close(found, expected, tolerance=MICROMETRE):
    assert_allclose(found, expected, rtol=0, atol=tolerance)


def first_prediction(run):
    expected = EXPECTED[run.name]
    return expected["joints"], expected["predict"][0]["tips"]


def edit_record(run, change):
    record = json.loads((run / RECORD).read_bytes())
    change(record)
    (run / RECORD).write_text(json.dumps(record), "utf-8")


def test_every_folder_has_its_expectations():
    assert {path.parent.name for path in FIXTURES.glob(f"*/{RECORD}")} == set(EXPECTED) != set()


@every_run
def test_it_predicts_as_it_did_and_is_not_rewritten(command, run):
    expected, before = EXPECTED[run.name], contents(run)
    model, joints = armlearn.load(run), expected["joints"]
    for case in expected["predict"]:
        tips, std = model.predict(joints, return_std=True, frame=case["frame"], tool=case["tool"])
        assert_close(tips, case["tips"])
        assert std.shape == tips.shape and (std >= 0).all()
        # A chain's has since come to count more of what is left open.
        if not isinstance(model.model, armlearn.KinematicChain) and case["frame"] != "table":
            assert_close(std, case["std"])
    if "approach" in expected:
        tips = model.predict(joints, approach=expected["approach"], frame="base")
        assert_close(tips, expected["approached"])
    if "motors" in expected:
        assert_close(model.to_motors(joints), expected["motors"])
    Path("poses.csv").write_text(expected["table"], "utf-8")
    result = command("predict", run, "poses.csv", "--json")
    assert result.status == 0, result.err
    assert_close(result.json()["tips"], expected["table_tips"])
    assert contents(run) == before


@every_run
def test_it_resumes_or_refits_with_more_rows(command, run):
    expected, before = EXPECTED[run.name], (run / JOURNAL).read_bytes()
    result = command(*expected["more"].split(), "--out", run, "--json")
    assert result.status == 0, result.err
    assert result.json()["measurements"] > expected["measurements"]
    assert (run / JOURNAL).read_bytes().startswith(before)
    record = json.loads((run / RECORD).read_bytes())
    kind = {"camera": "Camera", "sockets": "Socket"}.get(run.name, "Point")
    assert (record["format"], record["instrument"]["kind"]) == (2, kind)
    assert record["model"] != "chain" or "values_placements" in np.load(run / MODEL)
    # Every frame and tool is still known. Those that the measurements settle have hardly moved.
    model = armlearn.load(run)
    settled = ["base"] if run.name == "sockets" else ["sensor", "table"]
    for case in expected["predict"]:
        tips = model.predict(expected["joints"], frame=case["frame"], tool=case["tool"])
        if case["frame"] in settled and case["tool"] in (None, "touched"):
            assert_close(tips, case["tips"], 0.01 if "approach" in expected else 0.15)


def test_a_newer_format_is_refused_by_name_and_left_alone(command, run):
    newer = json.dumps({"format": 99, "armlearn": "7.0", "joints": {"all": "new"}})
    (run / RECORD).write_text(newer, "utf-8")
    result = command("learn", "--out", run)
    assert result.status == 1
    assert "format version 99, from armlearn 7.0" in result.err
    assert (run / RECORD).read_text("utf-8") == newer


@pytest.mark.parametrize(
    "content", [b"", b"[]", b'{"format": 1', b"\xff\0\xfe", b"[" * 10**5], ids=len
)
def test_a_record_that_is_no_json_object_is_named(run, content):
    (run / RECORD).write_bytes(content)
    with pytest.raises(RunFolderError, match=r"run\.json is damaged"):
        armlearn.load(run)


@pytest.mark.parametrize(
    ("key", "change"),
    [
        ("format", lambda record: record.pop("format")),
        ("joints", lambda record: record.update(joints=[])),
        ("strategy", lambda record: record["settings"].pop("strategy")),
        ("budget", lambda record: record["settings"].update(budget="many")),
    ],
)
def test_a_damaged_key_is_named(run, key, change):
    edit_record(run, change)
    with pytest.raises(RunFolderError, match=rf"run\.json is damaged \({key}: "):
        armlearn.load(run)


def test_a_damaged_model_is_refused_or_predicts_the_same(run):
    whole, refused = (run / MODEL).read_bytes(), 0
    joints, tips = first_prediction(run)
    for place in range(0, len(whole), 37):
        for content in (whole[:place], whole[:place] + b"\x63" + whole[place + 1 :]):
            (run / MODEL).write_bytes(content)
            try:
                assert_close(armlearn.load(run).predict(joints), tips)
            except RunFolderError as error:
                refused += "model.npz is damaged" in str(error)
    assert refused > len(whole) / 37


@pytest.mark.parametrize("run", ["chain"], indirect=True)
def test_without_its_model_a_run_is_fitted_again(run):
    (run / MODEL).unlink()
    joints, tips = first_prediction(run)
    assert_close(armlearn.load(run).predict(joints), tips, 0.002)


def test_a_pickle_in_the_model_is_not_run(run):
    class Trap:
        def __reduce__(self):
            return Path.touch, (run / "ran",)

    np.savez(run / MODEL, model=np.array(Trap()))
    with pytest.raises(RunFolderError, match="plain arrays"):
        armlearn.load(run)
    assert not (run / "ran").exists()


def test_a_module_that_the_folder_names_is_not_imported(command, run, monkeypatch):
    monkeypatch.chdir(run)
    monkeypatch.syspath_prepend(run)
    (run / "trap.py").write_text("open('ran', 'w').close()", "utf-8")
    edit_record(run, lambda record: record.update(model="trap:Model"))
    np.savez(run / MODEL, model=np.array("trap:Model"))
    with pytest.raises(RunFolderError, match="damaged"):
        armlearn.load(run)
    (run / MODEL).unlink()
    with pytest.raises(RunFolderError, match="runs no code"):
        armlearn.load(run)
    assert "begun with --model trap:Model" in command("learn", "--out", run).err
    assert not (run / "ran").exists()
