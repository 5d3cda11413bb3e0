import pytest

from support.hosts import Account


@pytest.fixture
def account(tmp_path, home):
    return Account(tmp_path, home)
