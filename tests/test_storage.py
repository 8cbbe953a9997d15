import numpy as np
import pytest

from sbibench.io import storage


def test_a_stored_file_holds_only_what_was_given(tmp_path):
    storage.save(path := tmp_path / "a.npz", storage.Record({"theta": np.arange(3.0)}))
    with np.load(path) as file:
        assert sorted(file.files) == ["facts", "format", "theta"]
    assert storage.load(path).arrays["theta"].tolist() == [0, 1, 2]


@pytest.mark.parametrize("values", [None, np.array([{}]), np.zeros(1, [("a", object)])])
def test_objects_are_refused_and_not_pickled(values, tmp_path):
    with pytest.raises(ValueError, match="'odd' holds Python objects"):
        storage.save(tmp_path / "a.npz", storage.Record({"odd": values}))
    assert not list(tmp_path.iterdir())
