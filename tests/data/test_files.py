import os

import pytest

from calibrant.errors import CalibrantError
from calibrant.files import refuse_overwrite, replacing


@pytest.fixture
def model(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "old").write_text("old")
    return tmp_path / "model"


def test_a_file_appears_whole_with_normal_permissions(tmp_path):
    target = tmp_path / "new" / "out.txt"
    with replacing(target) as temporary:
        temporary.write_text("whole")
        assert not target.exists()
    (tmp_path / "plain").touch()
    assert target.read_text() == "whole"
    assert target.stat().st_mode == (tmp_path / "plain").stat().st_mode
    assert list(target.parent.iterdir()) == [target]


def test_a_full_disk_keeps_the_earlier_file(tmp_path):
    target = tmp_path / "out.txt"
    target.write_text("earlier")
    with pytest.raises(CalibrantError, match=r"out\.txt.*No space left"), replacing(target) as temporary:
        temporary.write_text("half")
        raise OSError(28, "No space left on device")
    assert target.read_text() == "earlier"
    assert list(tmp_path.iterdir()) == [target]


def test_a_file_does_not_replace_a_folder(model):
    with pytest.raises(CalibrantError), replacing(model) as temporary:
        temporary.touch()
    assert (model / "old").exists()


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_an_input_is_never_the_output(model, link):
    link(model / "old", model / "alias")
    with pytest.raises(CalibrantError, match="would overwrite the input"):
        refuse_overwrite(model / "alias", None, model / "old")
    refuse_overwrite(model / "deep" / "other", None, model / "old")


def test_a_workbook_is_never_the_output_of_one_of_its_sheets(tmp_path):
    (tmp_path / "book.xlsx").touch()
    with pytest.raises(CalibrantError, match="would overwrite the input"):
        refuse_overwrite(tmp_path / "book.xlsx", tmp_path / "book.xlsx#new rows")


def test_an_output_that_cannot_be_written_is_refused(model):
    with pytest.raises(CalibrantError, match="not a writable folder"):
        refuse_overwrite(model / "old" / "out.csv")
