"""Write the tables of settings.md from the declarations of the commands and the settings.

Run it after changing one of those: `python docs/generate_settings.py`.
"""

from pathlib import Path

import click

from stream_nb import settings
from stream_nb.cli import main
from stream_nb.settings.base import Setting, declared
from stream_nb.settings.config import user_settings

PAGE = Path(__file__).with_name("settings.md")
MARK = "<!-- generate_settings.py writes all that follows. -->\n"
SECTIONS = {
    "Streams": (settings.StreamSettings, settings.StateSettings, settings.ModelFileSettings),
    "Kafka apps": (settings.AppSettings, settings.SendSettings),
    "Input": (settings.InputSettings,),
    "Schemas": (settings.RegistrySettings,),
    "Answers": (settings.OutputSettings, settings.DecisionSettings),
    "The model": (settings.ModelSettings,),
    "The cluster": (settings.ClusterSettings,),
    "HTTP": (settings.HttpSettings,),
    "Experiments": (settings.ExperimentSettings,),
    "Logs": (settings.LogSettings,),
}


def row(*cells: str) -> str:
    """One row of a Markdown table."""
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def is_own_option(parameter: click.Parameter) -> bool:
    """Whether a command declares this option itself, so that no table of settings describes it."""
    if not isinstance(parameter, click.Option) or "--config" in parameter.opts:
        return False
    setting = user_settings().get(parameter.opts[0].removeprefix("--").replace("-", "_"))
    return not (setting and (parameter.help or "").startswith(setting.description))


def command_row(name: str, command: click.Command) -> str:
    """A command with its arguments, its help, and its own options."""
    context = click.Context(command)
    arguments = [piece for param in command.params for piece in param.get_usage_pieces(context)]
    records = [param.get_help_record(context) for param in filter(is_own_option, command.params)]
    options = [f"`{usage}` {meaning}".strip() for usage, meaning in records]
    usage = " ".join(["stream-nb", name, *arguments])
    return row(f"`{usage}`", " ".join(command.help.split()), "<br>".join(options))


def setting_row(setting: Setting) -> str:
    """A setting as it is typed, and its meaning with its choices and default."""
    if setting.secret:
        usage = setting.variable
    elif setting.is_switch:
        usage = settings.flag(setting.name)
    else:
        usage = f"{settings.flag(setting.name)} {setting.metavar or 'NAME'}"
    meaning = setting.description
    if setting.choices:
        meaning += " One of " + ", ".join(f"`{choice}`" for choice in setting.choices) + "."
    if setting.default:
        meaning += f" Default: `{str(setting.default).removesuffix('.0')}`."
    return row(f"`{usage}`" + "…" * setting.repeats, meaning)


def page() -> str:
    """The page as it should be: its own text up to the mark, and then the tables."""
    lines = ["", "## Commands", "", row("Command", "Job", "Its own options"), "|---|---|---|"]
    lines += [command_row(name, command) for name, command in main.commands.items()]
    for title, groups in SECTIONS.items():
        lines += ["", f"## {title}", "", row("Setting", "Meaning"), "|---|---|"]
        for group in groups:
            lines += [setting_row(setting) for setting in declared(group) if not setting.hidden]
    introduction, _, _ = PAGE.read_text("utf-8").partition(MARK)
    return introduction + MARK + "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
