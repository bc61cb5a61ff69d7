"""Commands."""

from geofair_db.cli.command import Command

COMMANDS: list[Command] = []
