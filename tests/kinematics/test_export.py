import json
import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from armlearn.errors import InputError
from armlearn.kinematics.urdf import Urdf
from armlearn.kinematics.urdf.export import calibrated_urdf, new_urdf, origins_yaml
from tests.kinematics.robots import (
    MIMIC,
    PLANAR,
    REAL,
    joint,
    loaded,
    ours,
    pybullet_frames,
    random_poses,
    robot,
)


def bent(geometry, size=0.01, seed=0):
    """Every line moved by about `size`, with its point anywhere along it."""
    rng = np.random.default_rng(seed)
    axes = geometry.axes + size * rng.normal(size=geometry.axes.shape)
    axes /= np.linalg.norm(axes, axis=1, keepdims=True)
    points = geometry.points + size * rng.normal(size=axes.shape) + rng.normal() * axes
    tip = geometry.base_from_tip.copy()
    tip[:3, 3] += size * rng.normal(size=3)
    tip[:3, :3] = Rotation.from_rotvec(size * rng.normal(size=3)).as_matrix() @ tip[:3, :3]
    return replace(geometry, axes=axes, points=points, base_from_tip=tip)


def assert_same_arm(source, geometry):
    poses = geometry.sample(10)
    read = Urdf.parse(source).geometry()
    assert read.names == geometry.names
    assert_allclose(read.tip_frames(poses), geometry.tip_frames(poses), atol=1e-9)


@pytest.mark.parametrize(("file", "tip"), [row[:2] for row in REAL])
def test_pybullet_agrees_with_the_exported_file(data, tmp_path, file, tip):
    urdf = Urdf.read(data / file)
    geometry = bent(urdf.geometry(tip))
    source, poses = calibrated_urdf(urdf, tip, geometry), random_poses(geometry, 5)
    frames = pybullet_frames(source, tmp_path, "calibrated_tip", geometry.names, poses)
    assert_allclose(frames, geometry.tip_frames(poses), atol=1e-6)
    assert source.count(b"<!--") == urdf.source.count(b"<!--")
    exported = Urdf.parse(source)
    for name, nominal in urdf.joints.items():
        same = np.array_equal(exported.joints[name].origin, nominal.origin)
        assert same == (name not in geometry.names)


@pytest.mark.parametrize(("file", "tip"), [row[:2] for row in REAL])
def test_an_unchanged_geometry_leaves_the_origins_as_typed(data, file, tip):
    urdf = Urdf.read(data / file)
    source = calibrated_urdf(urdf, tip, urdf.geometry(tip))
    before, after = (re.findall(rb'\b(?:xyz|rpy)="([^"]*)"', s) for s in (urdf.source, source))
    assert after == [*before, b"0 0 0", b"0 0 0"]


def test_comments_prefixes_and_unknown_tags_survive():
    extras = [
        "<!-- Größe -->",
        '<drake:group name="a &amp; b"><![CDATA[1 < 2]]></drake:group>',
        '<gazebo xmlns:s="urn:s"><s:camera/></gazebo>',
    ]
    text = PLANAR.decode().replace("</robot>", "".join(extras) + "</robot>")
    head = '<?xml version="1.0" encoding="ISO-8859-1"?><!-- licence -->'
    urdf = Urdf.parse((head + text).encode("latin-1"))
    written = calibrated_urdf(urdf, None, bent(urdf.geometry())).decode()
    assert all(part in written for part in [*extras, "<!-- licence -->"])


@pytest.mark.parametrize("name", ["four_axis", "desktop", "six_axis"])
def test_errors_in_the_zeros_turn_the_links_and_carry_the_tool_along(name):
    urdf = ours(name)
    nominal = urdf.geometry()
    zeros = np.append(np.linspace(0.05, -0.08, len(nominal.names) - 1), 0.0)
    (axes,), (points,) = nominal.joint_lines(zeros)
    marker = nominal.tip_frames(zeros)[0]
    marker[:3, 3] += (0.01, 0.02, 0.03)
    true = replace(nominal, axes=axes, points=points + 0.3 * axes, base_from_tip=marker)
    exported = Urdf.parse(calibrated_urdf(urdf, "tool", true))
    poses = random_poses(nominal, 5)
    tool = exported.geometry("tool").tip_frames(poses)
    assert_allclose(tool, nominal.tip_frames(poses + zeros), atol=1e-6)


@pytest.mark.parametrize("tip", [None, "tool", "lower"])
def test_a_second_calibration_replaces_the_first_tip(tip):
    urdf = Urdf.parse(PLANAR)
    first = Urdf.parse(calibrated_urdf(urdf, None, bent(urdf.geometry())))
    geometry = bent(first.geometry(tip), seed=1)
    second = calibrated_urdf(first, tip, geometry)
    assert_same_arm(second, geometry)
    assert list(Urdf.parse(second).links) == list(first.links)


def test_a_geometry_of_another_arm_is_refused():
    with pytest.raises(InputError, match="number, kind or gearing"):
        calibrated_urdf(ours("scara"), None, ours("four_axis").geometry())
    with pytest.raises(InputError, match="its own URDF"):
        new_urdf(Urdf.parse(MIMIC).geometry())


def test_a_moving_link_called_calibrated_tip_is_refused():
    urdf = Urdf.parse(robot(joint("a", "base", "calibrated_tip")))
    with pytest.raises(InputError, match="rename"):
        calibrated_urdf(urdf, None, urdf.geometry())


@pytest.mark.parametrize("name", ["meshes/a b.obj", "package://meshes/a b.obj"])
def test_meshes_are_found_from_the_new_folder(tmp_path, name):
    meshes, run = tmp_path / "robot" / "meshes", tmp_path / "runs" / "first"
    meshes.mkdir(parents=True)
    run.mkdir(parents=True)
    (meshes / "a b.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n")
    shape = f'<collision><geometry><mesh filename="{name}"/></geometry></collision>'
    source = PLANAR.replace(b'<link name="upper"/>', f'<link name="upper">{shape}</link>'.encode())
    urdf = Urdf.parse(source, meshes.parent / "arm.urdf")
    written = calibrated_urdf(urdf, None, urdf.geometry(), folder=run)
    assert b'"../../robot/meshes/a b.obj"' in written
    (run / "calibrated.urdf").write_bytes(written)
    with loaded(run / "calibrated.urdf") as (body, _):
        assert body >= 0


@pytest.mark.parametrize(
    "name", ["missing.stl", "package://elsewhere/a.stl", "file:///a.stl", "/a.stl", "C:/a.stl"]
)
def test_other_mesh_names_stay(tmp_path, name):
    mesh = f'<mesh filename="{name}"/>'.encode()
    urdf = Urdf.parse(PLANAR.replace(b"</robot>", mesh + b"</robot>"), tmp_path / "arm.urdf")
    assert mesh in calibrated_urdf(urdf, None, urdf.geometry(), folder=tmp_path / "run")


def test_a_new_urdf_keeps_limits_and_odd_names(tmp_path):
    names = ('"/><link name="x', "a & b", "--> é", "calibrated_tip_joint")
    geometry = replace(bent(ours("scara").geometry()), names=names)
    source, poses = new_urdf(geometry), random_poses(geometry, 5)
    assert_same_arm(source, geometry)
    assert_allclose(Urdf.parse(source).geometry().high, geometry.high)
    frames = pybullet_frames(source, tmp_path, "calibrated_tip", names, poses)
    assert_allclose(frames, geometry.tip_frames(poses), atol=1e-6)


def test_yaml_holds_the_exported_origins():
    urdf = Urdf.parse(PLANAR.replace(b'"elbow"', b'"no: #&quot;"'))
    geometry = bent(urdf.geometry(), 1e-5)
    exported = Urdf.parse(calibrated_urdf(urdf, None, geometry))
    pattern = r'  (".*"):\n    parent: (".*")\n' + r"    \w+: (-?\d+\.\d+)\n" * 6
    entries = re.findall(pattern, origins_yaml(urdf, None, geometry))
    assert [json.loads(e[0]) for e in entries] == ["shoulder", 'no: #"', "calibrated_tip_joint"]
    for name, parent, *values in entries:
        written, numbers = exported.joints[json.loads(name)], np.array(values, float)
        assert written.parent == json.loads(parent)
        assert_allclose(numbers[:3], written.origin[:3, 3], atol=1e-11)
        rotation = Rotation.from_euler("xyz", numbers[3:]).as_matrix()
        assert_allclose(rotation, written.origin[:3, :3], atol=1e-11)


def triples(values):
    return st.tuples(values, values, values).map(lambda v: " ".join(map(repr, v)))


LENGTHS = st.floats(-1, 1)
ANGLES = st.sampled_from([0.0, np.pi / 2, -np.pi / 2, np.pi, 1.5708]) | st.floats(-4, 4)
JOINTS = st.tuples(
    st.sampled_from(["revolute", "continuous", "prismatic", "fixed", "mimic"]),
    triples(LENGTHS),
    triples(ANGLES),
    st.sampled_from(["0 0 1", "0 -1 0", "1 0 0", "1 2 -3"]),
)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(JOINTS, max_size=7), st.sampled_from([0, 1e-9, 1e-3, 1.0]), st.integers(0, 99))
def test_any_chain_survives_the_round_trip(rows, size, seed):
    parts = [joint("first", "base", "link 0")]
    for i, (kind, xyz, rpy, axis) in enumerate(rows):
        more = '<limit lower="-1" upper="2"/>'
        if kind == "mimic":
            kind, more = "revolute", more + '<mimic joint="first" multiplier="-2" offset="0.1"/>'
        origin = f'{xyz}" rpy="{rpy}'
        parts.append(joint(f"&lt;{i}", f"link {i}", f"link {i + 1}", kind, origin, axis, more))
    urdf = Urdf.parse(robot(*parts))
    geometry = bent(urdf.geometry(), size, seed)
    assert_same_arm(calibrated_urdf(urdf, None, geometry), geometry)
    if len(geometry.axes) == len(geometry.names):
        assert_same_arm(new_urdf(geometry), geometry)
