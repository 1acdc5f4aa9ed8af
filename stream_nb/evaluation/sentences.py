"""An evaluation in sentences, for the terminal and for the report."""

import shlex
from collections.abc import Iterator
from typing import Any, NamedTuple

from stream_nb.evaluation import metrics
from stream_nb.evaluation.candidates import as_typed
from stream_nb.evaluation.results import Evaluation, percent, shown_mean
from stream_nb.settings import Config, DecisionSettings, ExperimentSettings, ModelSettings, flag
from stream_nb.settings.base import declared

_VALUES_SHOWN = 10


class Advice(NamedTuple):
    """A goal, and the flag that would have met it. Without a flag, the remark says why."""

    goal: str
    flag: str
    remark: str

    def __str__(self) -> str:
        said = " ".join(filter(None, [self.flag, self.remark]))
        return f"{self.goal}: {said}."


def headline(evaluation: Evaluation) -> str:
    """How often the model was wrong or, of several, the one that was wrong least often."""

    def judged(model: dict[str, Any]) -> Any:
        return model["verdicts"] if evaluation.shows_verdicts else model

    models = evaluation["models"]
    best = min(models, key=lambda model: judged(model)["error_pct"])
    erred = "gave a wrong verdict" if evaluation.shows_verdicts else "was wrong"
    share = f"{shown_mean(judged(best), 'error_pct', 2)}% of {evaluation['messages']:,} messages"
    sentence = f"The model {best['model']} {erred} on {share}."
    return f"{sentence} No other did better." if models[1:] else sentence


def advice(evaluation: Evaluation) -> list[Advice]:
    """The flags that would have met the experiment's goals with the first model."""
    if obstacle := evaluation.obstacle(evaluation.runs[0].outcomes):
        return [Advice("No threshold or limit can be advised", "", obstacle)]
    if evaluation.positive is None:
        return [_for_precision(evaluation)]
    return [_for_false_alarms(evaluation), _for_precision(evaluation)]


def _for_false_alarms(evaluation: Evaluation) -> Advice:
    positive = evaluation["positive"]
    others = [name for name in evaluation["class_counts"] if name != positive]
    mistaken = repr(others[0]) if len(others) == 1 else "any other class"
    rate = percent(evaluation.settings.false_positive_rate)
    goal = f"For at most {rate} false alarms ({mistaken} taken for {positive!r})"
    if positive not in evaluation["class_counts"]:
        return Advice(goal, "", f"no scored message is labelled {positive!r}")
    if evaluation.positive not in metrics.known_classes(evaluation.runs[0].outcomes):
        return Advice(goal, "", f"the model has no class {positive!r}")
    if (ratio := evaluation["threshold"]) is None:
        return Advice(goal, "", "no threshold is high enough")
    caught = evaluation.summary.get("by_seed", {}).get("caught_pct", [evaluation["caught_pct"]])[0]
    return Advice(goal, _flag("threshold", f"{positive}={ratio:.15g}"), f"(catches {caught:.1f}%)")


def _for_precision(evaluation: Evaluation) -> Advice:
    goal = f"For {percent(evaluation.settings.precision)} precision"
    if (cutoff := evaluation["unsure_below"]) is None:
        return Advice(goal, "", "not even the surest verdicts are that precise")
    row = next(row for row in evaluation["coverage"] if row["unsure_below"] == cutoff)
    answers = f"(answers {row['coverage_pct']:.1f}% of the messages)"
    return Advice(goal, _flag("unsure_below", f"{cutoff:.15g}"), answers)


def method(evaluation: Evaluation) -> Iterator[str]:
    """What the models started from, what they were taught, and how many answers they lack."""
    setup = evaluation.setup
    subject = "Each model" if evaluation.runs[1:] else "The model"
    start = f"{subject} started {f'from {setup.saved}' if setup.saved else 'empty'}"
    if setup.archive:
        start += f", and learned an archive of {setup.archive:,} labelled messages, unscored"
    yield f"{start}."
    if evaluation.settings.shuffle:
        yield "The messages came in a random order."
    yield from _teaching(evaluation)
    if trusting := [run.name for run in evaluation.runs if run.config.state.autolearn]:
        yield f"Verdicts were learned on trust by {'; '.join(trusting)}."
    if unanswered := sum(evaluation["unanswered"].values()):
        yield (
            f"Of the errors of {evaluation['model']}, {unanswered:,} had no answer at all: "
            "no label had been taught yet, or the message's own was refused."
        )


def _teaching(evaluation: Evaluation) -> Iterator[str]:
    settings = evaluation.settings
    if evaluation.setup.is_held_out:
        yield "The scored messages were held out: none of their labels was taught."
    elif settings.complaints is not None:
        yield (
            "From then on, the only labels were complaints. A wrong verdict drew one with "
            f"probability {settings.complaints:g}, and a right one {settings.false_complaints:g}."
        )
        for model in evaluation["models"]:
            yield f"The model {model['model']} drew {shown_mean(model, 'complaints', 0)} in all."
    elif evaluation.setup.is_as_recorded:
        yield "Each message was scored as it came, and labels were taught where the input has them."
    elif settings.labelled_share < 1:
        share = percent(settings.labelled_share)
        yield f"Each message was scored, and then about {share} of the labels were taught."
    else:
        yield "Each message was scored before its label was taught."
    if settings.label_delay:
        yield f"Labels came {settings.label_delay:,} messages late."
    if settings.label_noise:
        yield f"About {percent(settings.label_noise)} of the labels that were taught were wrong."


def flags(config: Config) -> Iterator[str]:
    """The first model's and the experiment's settings that are not defaults, as they are typed."""
    for group in (ModelSettings, DecisionSettings, ExperimentSettings):
        for setting in declared(group):
            value = config.value_of(setting.name)
            if setting.hidden or value == setting.default or (setting.repeats and not value):
                continue
            if setting.is_switch:
                yield flag(setting.name)
                continue
            items = list(as_typed(value))
            yield from (_flag(setting.name, item) for item in items[:_VALUES_SHOWN])
            if more := len(items[_VALUES_SHOWN:]):
                yield f"(and {more:,} more)"
    for name in "reporter_field", "trusted_field":
        if field := config.value_of(name):
            yield _flag(name, field)
    if config.state.autolearn:
        yield flag("autolearn")


def _flag(setting: str, value: str) -> str:
    return f"{flag(setting)} {shlex.quote(value)}"
