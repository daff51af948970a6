from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from armlearn.errors import InputError
from armlearn.kinematics.geometry import Geometry
from armlearn.kinematics.urdf import document
from armlearn.kinematics.urdf.robot import MAX_CHAIN_JOINTS, MAX_JOINTS, Urdf
from tests.kinematics.robots import (
    MIMIC,
    OURS,
    PLANAR,
    REAL,
    joint,
    ours,
    pybullet_frames,
    random_poses,
    robot,
)


def assert_pybullet_agrees(urdf, tip, folder):
    geometry = urdf.geometry(tip)
    poses = random_poses(geometry, 5)
    frames = pybullet_frames(urdf.source, folder, tip, geometry.names, poses)
    assert_allclose(geometry.tip_frames(poses), frames, atol=1e-6)
    assert_allclose(geometry.tips(poses), frames[:, :3, 3], atol=1e-6)


@pytest.mark.parametrize(("file", "tip", "joints"), REAL)
def test_real_files_move_as_in_pybullet(data, tmp_path, file, tip, joints):
    urdf = Urdf.read(data / file)
    assert len(urdf.geometry(tip).names) == joints
    assert_pybullet_agrees(urdf, tip, tmp_path)


@pytest.mark.parametrize("name", OURS)
def test_our_robots_end_in_a_tool_and_state_masses_and_speeds(tmp_path, name):
    urdf = ours(name)
    assert urdf.resolve_tip() == "tool"
    assert all(link.mass for link in urdf.links.values())
    assert all(joint.speed for joint in urdf.moving_joints())
    assert_pybullet_agrees(urdf, "tool", tmp_path)


def test_a_mimic_joint_follows_its_leader():
    geometry = Urdf.parse(MIMIC).geometry()
    assert geometry.names == ("rail", "lift")
    assert geometry.periodic.tolist() == [False, False]
    hand = 0.6 - 0.3 + 0.2
    tip = [
        0.3 * np.cos(0.6) + 0.1 * np.cos(hand),
        0.5,
        0.1 - 0.3 * np.sin(0.6) - 0.1 * np.sin(hand),
    ]
    assert_allclose(geometry.tips([0.5, 0.6]), [tip])


@pytest.mark.parametrize("urdf", [Urdf.parse(MIMIC), ours("scara"), ours("six_axis")])
def test_jacobians_match_differences(urdf):
    geometry = urdf.geometry()
    pose = random_poses(geometry, 1)
    ahead, behind = (geometry.tip_frames(pose + h * np.eye(pose.size)) for h in (1e-6, -1e-6))
    spin = Rotation.from_matrix(ahead[:, :3, :3] @ behind[:, :3, :3].mT).as_rotvec()
    differences = np.hstack([(ahead - behind)[:, :3, 3], spin]).T / 2e-6
    assert_allclose(geometry.jacobians(pose)[0], differences, atol=1e-8)


def test_a_geometry_survives_saving_and_refuses_wrong_shapes(tmp_path):
    geometry = Urdf.parse(MIMIC).geometry()
    np.savez(tmp_path / "arm.npz", **geometry.to_arrays())
    with np.load(tmp_path / "arm.npz") as arrays:
        again = Geometry.from_arrays(arrays)
    assert again.names == geometry.names
    assert_allclose(again.tip_frames([0.1, 0.2]), geometry.tip_frames([0.1, 0.2]))
    with pytest.raises(InputError, match="rail, lift"):
        geometry.tips([0.1, 0.2, 0.3])
    with pytest.raises(InputError, match="points has shape"):
        replace(geometry, points=geometry.points[:2])


def test_the_tip_is_chosen_only_where_one_makes_sense():
    arm = [joint("a", "base", "arm"), joint("stand", "base", "world_marker", "fixed")]
    assert Urdf.parse(robot(*arm)).resolve_tip() == "arm"
    forked = [*arm, joint("b", "arm", "jaw"), joint("c", "arm", "pen", "fixed")]
    urdf = Urdf.parse(robot(*forked))
    for tip, message in [
        (None, r"--tip.*'jaw', 'pen'"),
        ("Pen", r"did you mean 'pen'.*'arm', 'jaw', 'pen'"),
        ("b", "did you mean 'jaw'"),
        ("base", "moved by no joint"),
    ]:
        with pytest.raises(InputError, match=message):
            urdf.geometry(tip)
    calibrated = robot(*forked, joint("d", "pen", "calibrated_tip", "fixed"))
    assert Urdf.parse(calibrated).resolve_tip() == "calibrated_tip"


@pytest.mark.parametrize(
    "source",
    [
        b"\xef\xbb\xbf" + PLANAR,
        b'\n\n<?xml version="1.0"?>' + PLANAR.replace(b"><", b">\r\n<"),
        PLANAR.decode().encode("utf-16"),
        PLANAR.replace(b"0.3 0 0", b" +3e-1\t0.\n.0 ").replace(b"0 0 1", b"0 0 2"),
        PLANAR.replace(b"<robot", b'<!DOCTYPE robot><robot xmlns="urn:urdf" xmlns:xacro="x"'),
        PLANAR.replace(b"</robot>", b'<transmission><joint name="elbow"/></transmission></robot>'),
        PLANAR.replace(b"</robot>", b'<xacro:property name="spare" value="${pi}"/></robot>'),
        PLANAR.replace(b"</robot>", b"<xacro:macro><link/><xacro:if/></xacro:macro></robot>"),
    ],
)
def test_files_as_people_save_them(source):
    assert_allclose(Urdf.parse(source).geometry().tips([0, np.pi / 2]), [[0.3, 0.2, 0]])


def chain(count, kind):
    links = ["base", *range(count)]
    return robot(*(joint(i, links[i], i, kind) for i in range(count)))


BROKEN = {
    "empty": b" \n",
    "not well-formed.*line 1": PLANAR[:-20],
    "outermost tag is <sdf>": b"<sdf/>",
    "no <link>": b"<robot/>",
    "xacro file": robot('<xacro:include filename="arm.xacro"/>'),
    "<xacro:arm> shows": robot('<xacro:macro name="arm"/><xacro:arm/>'),
    "xacro expression": PLANAR.replace(b"0.3", b"${length}"),
    "entities": b'<!DOCTYPE r [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><robot name="&b;"/>',
    "joint 'elbow'.*0,3 0 0": PLANAR.replace(b"0.3", b"0,3"),
    "nan 0 0": PLANAR.replace(b"0.3", b"nan"),
    "<axis> is zero": PLANAR.replace(b"0 0 1", b"0 0 0"),
    "'hinge' is unknown": PLANAR.replace(b"continuous", b"hinge"),
    "needs <limit": PLANAR.replace(b"continuous", b"revolute"),
    "above its upper": robot(joint("a", "base", "b", "revolute", more='<limit lower="1"/>')),
    "no joint can move": robot(joint("a", "base", "b", "revolute", more="<limit/>")),
    "two joints are called": PLANAR.replace(b"elbow", b"shoulder"),
    "'nowhere', which no <link>": robot(joint("a", "nowhere", "b")),
    "'base', 'stray'": robot('<link name="stray"/>'),
    "form a loop": robot(joint("a", "c", "b"), joint("b", "b", "c")),
    "child of both": PLANAR.replace(b'<child link="tool"', b'<child link="upper"'),
    "mimics 'a'": robot(joint("a", "base", "b", more='<mimic joint="a"/>')),
    "is floating": robot(joint("a", "base", "b", "floating"), joint("b", "b", "c")),
    "no revolute": chain(2, "fixed"),
    "nested deeper": robot("<a>" * 1000),
    f"limit is {MAX_CHAIN_JOINTS}": chain(MAX_CHAIN_JOINTS + 1, "continuous"),
    "limit is 2,001": chain(MAX_JOINTS + 1, "fixed"),
    "larger than the limit": PLANAR + b" " * document.MAX_BYTES,
}


@pytest.mark.parametrize("cause", BROKEN)
def test_a_broken_file_gets_its_cause(tmp_path, cause):
    (tmp_path / "arm.urdf").write_bytes(BROKEN[cause])
    with pytest.raises(InputError, match=cause):
        Urdf.read(tmp_path / "arm.urdf").geometry().space()


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"cannot read the URDF .*none\.urdf"):
        Urdf.read(tmp_path / "none.urdf")
