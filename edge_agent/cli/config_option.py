"""`--config`, apart from the other shared options so that it costs no imports."""

from pathlib import Path
from typing import Annotated

import typer

DEFAULT_CONFIG = Path("stethos.yaml")

ConfigFile = Annotated[Path, typer.Option(metavar="FILE", help="The agent's config.")]
