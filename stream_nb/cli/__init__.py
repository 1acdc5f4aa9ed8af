"""The command line. Commands import what they need when they run, so that `--help` is quick."""

import click

from stream_nb.cli import (
    apps,
    demo,
    evaluate,
    forget,
    inspect,
    kafka,
    levers,
    merge,
    pick,
    predict,
    run,
    serve,
    train,
)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="stream-nb")
def main() -> None:
    """Naive Bayes that learns from a stream, one message at a time. Try `stream-nb demo`."""


for _command in (
    demo.demo,
    run.run,
    serve.serve,
    kafka.send,
    kafka.label,
    levers.show,
    levers.retract,
    levers.erase,
    levers.swap_model,
    forget.forget,
    apps.status,
    apps.errors,
    apps.delete_app,
    train.train,
    predict.predict,
    pick.pick,
    evaluate.evaluate,
    inspect.inspect,
    merge.merge,
    demo.compile_kernels,
):
    main.add_command(_command)
