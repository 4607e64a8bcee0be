import errno

import pytest

from casecast import CasecastError
from casecast.files import replacing


@pytest.mark.parametrize(
    ("fault", "raised"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "No space left on device"), CasecastError)],
)
def test_an_interruption_or_a_full_disk_leaves_the_old_file_and_no_draft(tmp_path, fault, raised):
    target = tmp_path / "kept.csv"
    target.write_text("old")
    with pytest.raises(raised), replacing(target) as draft:
        draft.write_text("half")
        raise fault
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("kept.csv", "old")]


def test_a_private_file_stays_private(tmp_path):
    target = tmp_path / "private.csv"
    target.touch(0o600)
    with replacing(target) as draft:
        draft.write_text("new")
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("new", 0o600)
