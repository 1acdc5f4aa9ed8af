import re
import runpy
from collections import Counter
from pathlib import Path

import pytest

from stream_nb.cli import main
from stream_nb.settings import flag
from stream_nb.settings.config import user_settings

ROOT = Path(__file__).parent.parent
FOLDERS = ("benchmarks", "configs", "docker", "docs", "stream_nb", "tests")
REFERENCE = (ROOT / "docs/settings.md").read_text("utf-8")


def files(*suffixes):
    nested = (path for folder in FOLDERS for path in (ROOT / folder).rglob("*"))
    return sorted(path for path in (*ROOT.iterdir(), *nested) if path.suffix in suffixes)


each_page = pytest.mark.parametrize(
    "page", files(".md"), ids=lambda page: str(page.relative_to(ROOT))
)


def options(command):
    return {name for option in command.params for name in option.opts if name.startswith("--")}


def anchors(markdown):
    """The anchors that GitHub gives to a page's headings."""
    prose = re.sub(r"^```.*?^```", "", markdown, flags=re.M | re.S)
    slugs = Counter(
        re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        for heading in re.findall(r"^#+ (.*)", prose, re.M)
    )
    repeats = {f"{slug}-{number}" for slug, count in slugs.items() for number in range(1, count)}
    return {*slugs, *repeats}


def test_anchors_follow_githubs_rule():
    page = "# The app's `--top_3`\n## Kafka 4.3: why?\n```\n# comment\n```\n## New\n### New\n"
    assert anchors(page) == {"the-apps---top_3", "kafka-43-why", "new", "new-1"}


def test_the_reference_is_up_to_date():
    generator = runpy.run_path(str(ROOT / "docs/generate_settings.py"))
    assert generator["page"]() == REFERENCE, "run `python docs/generate_settings.py`"


@pytest.mark.parametrize("name", main.commands)
def test_each_command_and_its_flags_are_documented(name):
    assert f"`stream-nb {name}" in REFERENCE
    assert options(main.commands[name]) <= set(re.findall(r"--[a-z-]+", REFERENCE))


def test_each_setting_is_documented_with_its_default():
    for setting in user_settings().values():
        name = setting.variable if setting.secret else flag(setting.name)
        row = re.search(rf"^\| `{name}\b(?!-)[^`]*`…? \| [A-Z].*", REFERENCE, re.M)
        assert row, name
        if setting.default:
            [default] = re.findall("Default: `(.*)`", row[0])
            assert type(setting.default)(default) == setting.default, name


@each_page
def test_a_pages_commands_take_the_flags_that_it_shows(page):
    text = page.read_text("utf-8").replace("\\\n", " ")
    for name, rest in re.findall(r"stream-nb ([a-z-]+) ([^`|#\n]*)", text):
        if name in main.commands:
            assert set(re.findall(r"--[a-z-]+", rest)) <= options(main.commands[name]) | {"--help"}


@each_page
def test_a_pages_links_and_anchors_exist(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text("utf-8")):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target.read_text("utf-8")), link


def test_each_page_that_code_or_a_config_names_exists():
    named = {
        (name, str(path.relative_to(ROOT)))
        for path in files(".py", ".toml", ".yml", ".yaml", ".sh", ".js", ".html")
        for name in re.findall(r"\b(?:docs|benchmarks)/[\w/-]+\.md", path.read_text("utf-8"))
    }
    assert named
    assert [(name, where) for name, where in named if not (ROOT / name).exists()] == []


def test_the_readme_links_to_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    pages = [*ROOT.glob("docs/*.md"), *ROOT.glob("benchmarks/**/*.md")]
    assert [page for page in pages if f"({page.relative_to(ROOT)})" not in readme] == []
