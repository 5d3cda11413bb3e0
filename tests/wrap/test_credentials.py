import pytest

from windowkeeper_mcp.wrap.credentials import find_secrets

SECRET = "correct-horse"
RANDOM = "Zq8x1LmN0pRs7TuV3wXy5A"


@pytest.mark.parametrize(
    ("words", "headers", "environment", "secret"),
    [
        (["server", "--api-key", SECRET], {}, {}, SECRET),
        (["server", f"--access-token={SECRET}"], {}, {}, SECRET),
        (["docker", "run", "-e", f"GITHUB_PAT={SECRET}"], {}, {}, SECRET),
        (["mcp-remote", "--header", f"Authorization: Bearer {SECRET}"], {}, {}, SECRET),
        (["server", "--config", f'{{"apiKey":"{SECRET}"}}'], {}, {}, SECRET),
        (["server", RANDOM], {}, {}, RANDOM),
        ([f"https://example.com/mcp?user=ada&key={SECRET}&v=2"], {}, {}, SECRET),
        ([f"https://example.com/s/{RANDOM}/mcp"], {}, {}, RANDOM),
        ([], {"Authorization": f"Bearer {SECRET}"}, {}, SECRET),
        ([], {"X-Tenant": RANDOM}, {}, RANDOM),
        ([], {}, {"PGPASSWORD": SECRET}, SECRET),
        ([], {}, {"DATABASE_URL": "postgres://ada:correct%40horse@db/shop"}, "correct@horse"),
    ],
)
def test_a_secret_is_found(words, headers, environment, secret):
    assert secret in find_secrets(words, headers, environment)


def test_ordinary_settings_are_no_secrets(tmp_path):
    words = ["npx", "-y", "@playwright/mcp@0.0.88", "--max-tokens", "100000000", str(tmp_path)]
    environment = {
        "PWD": str(tmp_path),
        "SSH_AUTH_SOCK": str(tmp_path),
        "GIT_AUTHOR_NAME": "Ada Lovelace",
        "PATH": "/usr/local/bin:/usr/bin",
        "API_KEY": "none",
    }
    assert find_secrets(words, {"Accept": "application/json"}, environment) == set()
