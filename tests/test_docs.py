import re
from pathlib import Path

import pytest

from stream_nb.cli import main
from stream_nb.settings import flag
from stream_nb.settings.config import user_settings

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
REFERENCE = (ROOT / "docs/settings.md").read_text()


def options(command):
    return {name for option in command.params for name in option.opts if name.startswith("--")}


@pytest.mark.parametrize("name", main.commands)
def test_each_command_and_its_flags_are_documented(name):
    assert f"`stream-nb {name}" in REFERENCE
    assert options(main.commands[name]) <= set(re.findall(r"--[a-z-]+", REFERENCE))


def test_each_setting_is_documented_with_its_default():
    for setting in user_settings().values():
        name = setting.variable if setting.secret else flag(setting.name)
        row = re.search(rf"^\| `{name}\b(?!-)[^`]*`[ …]*\| `?(.*?)`? \| [A-Z]", REFERENCE, re.M)
        assert row, name
        if setting.default:
            assert type(setting.default)(row[1]) == setting.default, name


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_commands_and_links_exist(page):
    text = page.read_text()
    for name, rest in re.findall(r"stream-nb ([a-z]+) ([^`|#\n]*)", text.replace("\\\n", " ")):
        if name in main.commands:
            assert set(re.findall(r"--[a-z-]+", rest)) <= options(main.commands[name]) | {"--help"}
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / target).exists(), target


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []
