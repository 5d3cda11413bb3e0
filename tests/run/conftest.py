from contextlib import ExitStack

import pytest

from support.hosts import Account
from support.provider_api import provider_api

pytest.register_assert_rewrite("support.errand")


@pytest.fixture
def account(tmp_path, home):
    return Account(tmp_path, home)


@pytest.fixture
def serve(account):
    """Starts the provider. It is the account's web proxy too, and refuses every other host."""
    with ExitStack() as stack:

        def start(model):
            api = stack.enter_context(provider_api(model))
            account.env["HTTPS_PROXY"] = api.url
            return api

        yield start
