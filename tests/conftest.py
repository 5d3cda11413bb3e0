import pytest

from windowkeeper import WindowKeeper


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test has a home of its own, in this process and in those that it starts."""
    path = tmp_path / "wk"
    monkeypatch.setenv("WINDOWKEEPER_HOME", str(path))
    monkeypatch.delenv("COLUMNS", raising=False)  # tables follow it, and some libraries set it
    return path


@pytest.fixture
def keeper(home):
    with WindowKeeper(home) as keeper:
        yield keeper
