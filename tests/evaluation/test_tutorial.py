import doctest
from pathlib import Path

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial.md"


def test_the_tutorial_prints_what_it_shows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testfile(str(TUTORIAL), module_relative=False, encoding="utf-8")
    assert attempted
    assert not failed
    assert "at message 2" in (tmp_path / "drift.html").read_text("utf-8")
