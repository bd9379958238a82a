import shutil

import pytest
from models import TEST, TRAIN

from calibrant.cli import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run a command in a folder that holds train.csv and test.csv, and give its standard output and error."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(TRAIN, "train.csv")
    shutil.copy(TEST, "test.csv")

    def command(line, status=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as exited:
            main(line.split())
        printed = capsys.readouterr()
        assert exited.value.code == status, printed.err
        return printed

    return command
