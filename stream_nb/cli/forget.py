"""`forget`: start a tenant's own layer afresh."""

import logging

import click

from stream_nb.cli.options import required, state_folder, with_settings
from stream_nb.settings import AppSettings, ClusterSettings, Config, StateSettings

log = logging.getLogger(__name__)


@click.command()
@click.option("--tenant", required=True, metavar="NAME", help="The tenant, as messages name it.")
@with_settings(ClusterSettings, also={AppSettings: ("app",), StateSettings: ("state",)})
def forget(tenant: str, config: Config) -> None:
    """Start a tenant's own layer afresh.

    Name a Kafka app with --bootstrap and --app, or else the --state of a stream that has stopped.
    What the tenant taught the shared model stays.
    """
    from stream_nb.serde.values import clean_tenant

    name = clean_tenant(tenant)
    if not name:
        raise click.UsageError("--tenant is empty.")
    if config.cluster.bootstrap:
        required(config, "app")
        from stream_nb.kafka.sending import forget_tenant

        forget_tenant(config.cluster, str(config.app.app), name)
        log.info("A running worker will forget %r now, or else the next one to start.", name)
        return
    folder = state_folder(config)
    from stream_nb.local import commanding

    if tokens := commanding.forget_tenant(folder, name):
        log.info("Forgot the %d tokens of the tenant %r.", tokens, name)
    else:
        log.warning("Warning: the tenant %r has taught nothing, so nothing has changed.", name)
