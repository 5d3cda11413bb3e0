"""Runs a command in this process."""

import json

from click.testing import CliRunner

from windowkeeper_mcp.main import main


def run(*arguments, exit_code=0, **options):
    outcome = CliRunner().invoke(main, arguments, catch_exceptions=False, **options)
    assert outcome.exit_code == exit_code, outcome.output
    return outcome


def parsed(*arguments):
    return json.loads(run(*arguments).stdout)
