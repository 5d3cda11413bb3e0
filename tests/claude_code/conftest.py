import pytest

from support.claude_code import Machine
from windowkeeper import WindowKeeper


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


@pytest.fixture
def stored(machine):
    """The store that the machine's plugin writes to."""
    with WindowKeeper(machine.home) as keeper:
        yield keeper
