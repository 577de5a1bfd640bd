import h5py
import numpy as np
import pytest

import advshape
from advshape.formats.datasets import open_dataset

CLOUD = np.random.default_rng(0).normal(size=(64, 3))


def opened(path, split="test", classes=advshape.MODELNET40):
    return open_dataset(path, split, None, classes)


def make(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        np.savetxt(root / name, CLOUD, delimiter=",")
    return root


def write_h5(path, labels, **others):
    with h5py.File(path, "w") as file:
        file.update({"data": [CLOUD + row for row in range(len(labels))], "label": labels, **others})


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["night_stand/test/a.txt", "night_stand/train/b.txt"], ["night_stand/test/a.txt"]),
        (["test/night_stand/a.txt", "train/night_stand/b.txt"], ["test/night_stand/a.txt"]),
        (["Night Stand/a.txt", "Night Stand/._a.txt", "__MACOSX/x/a.txt", "notes.txt"], ["Night Stand/a.txt"]),
    ],
)
def test_class_folders(tmp_path, names, expected):
    data = opened(make(tmp_path, *names))
    assert [(item.name, item.label) for item in data.items] == [(name, "night_stand") for name in expected]
    assert not data.has_known_up


def test_normal_resampled_knows_its_split_and_axis(tmp_path):
    make(tmp_path, "tv_stand/tv_stand_0001.txt", "tv_stand/tv_stand_0002.txt")
    (tmp_path / "modelnet40_shape_names.txt").write_text("tv_stand\n")
    (tmp_path / "modelnet40_test.txt").write_text("tv_stand_0002\r\n")
    (item,) = opened(tmp_path).items
    assert (item.name, item.label, item.read().shape().up) == ("tv_stand/tv_stand_0002.txt", "tv_stand", "y")
    assert [item.name for item in opened(tmp_path, "train").items] == ["tv_stand/tv_stand_0001.txt"]


def test_hdf5_rows_are_read_one_at_a_time_and_named_by_the_sets_own_list(tmp_path):
    write_h5(tmp_path / "ply_data_test0.h5", [[1], [0]])
    write_h5(tmp_path / "ply_data_train0.h5", [[0]])
    (tmp_path / "shape_names.txt").write_text("xbox\nchair\n")
    data = opened(tmp_path)
    assert ([item.label for item in data.items], data.is_open_scans) == (["chair", "xbox"], False)
    assert np.array_equal(data.items[1].read().shape().points, CLOUD + 1)


def test_scanobjectnn(tmp_path):
    write_h5(tmp_path / "test_objectdataset.h5", [4, 0, 13], mask=np.zeros((3, 64)))
    data = opened(tmp_path)
    assert [[item.label for item in part] for part in (data.items, data.left_out)] == [["chair", "sofa"], ["bag"]]
    assert data.is_open_scans
    write_h5(tmp_path / "test_objectdataset_augmentedrot_scale75.h5", [4])
    with pytest.raises(advshape.InputError, match="variants"):
        opened(tmp_path)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"points": CLOUD}, "test_pc"),
        ({"test_pc": CLOUD[None], "test_label": [40]}, "40 classes"),
        ({"test_pc": CLOUD[None], "test_label": [1], "target_label": [1, 2]}, "target_label"),
        ({"test_pc": np.array([{}]), "test_label": [1]}, "never unpickled"),
    ],
)
def test_bad_archives_name_the_cause(tmp_path, arrays, message):
    np.savez(tmp_path / "set.npz", **arrays)
    with pytest.raises(advshape.InputError, match=message):
        opened(tmp_path / "set.npz")


def test_the_shared_sets(data):
    counts = {"modelnet40_hdf5_2048": 2468, "modelnet40_normal_resampled": 3, "objects": 180}
    assert {name: len(opened(data / name).items) for name in counts} == counts
