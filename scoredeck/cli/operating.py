"""Commands for whoever looks after an installation."""

from typer import Typer

commands = Typer()
