"""`stethos run`"""

import logging
import os
import signal
import sys

import typer

from edge_agent.cli.config_option import DEFAULT_CONFIG, ConfigFile
from edge_agent.config.loading import load_config
from edge_agent.daemon.agent import Agent
from edge_agent.daemon.systemd import notify
from edge_agent.errors import StethosError
from edge_agent.store.folder import AlreadyRunningError


def run(config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Monitor live machines and publish their alarms. SIGHUP reloads the config and the models."""
    # The journal adds its own times.
    line = "%(message)s" if "JOURNAL_STREAM" in os.environ else "%(asctime)s %(message)s"
    logging.basicConfig(format=line, datefmt="%Y-%m-%d %H:%M:%S")
    logging.getLogger("edge_agent").setLevel(logging.INFO)
    try:
        agent = Agent(load_config(config))
        signal.signal(signal.SIGHUP, lambda *_: agent.reload(config))
        for stopping in (signal.SIGTERM, signal.SIGINT):
            signal.signal(stopping, lambda *_: agent.stop())
        with agent:
            agent.wait()
    except AlreadyRunningError:
        raise
    except StethosError as error:
        notify(f"STATUS={error}")
        print(f"stethos: {error}", file=sys.stderr)
        # Trying again would not help, and this exit status tells systemd so.
        raise typer.Exit(os.EX_CONFIG) from error
    raise typer.Exit(agent.failed)
