import pytest

from windowkeeper_mcp.wrap.credentials import find_secrets

SECRET = "correct-horse"
TOKEN = "Zq8x1LmN0pRs7TuV3wXy5A"
NAMES = """OPENAI_KEY STRIPE_KEY MYSQL_PWD DB_PW SECRET_KEY_BASE API_KEY_PROD GITHUB_TOKEN_2
REDISCLI_AUTH npm_config__authToken APIKEY GOOGLE_CREDENTIALS SLACK_WEBHOOK_URL AccountKey
AUTH_HEADER VAULT_SECRET_ID"""


@pytest.mark.parametrize("name", NAMES.split())
def test_any_word_of_a_name_may_tell(name):
    assert find_secrets([], {}, {name: SECRET}) == {SECRET}
    assert find_secrets(["server", f"--{name}={SECRET}"], {}, {}) == {SECRET}


@pytest.mark.parametrize(
    ("words", "headers", "environment", "secret"),
    [
        (["server", "--api-key", SECRET], {}, {}, SECRET),
        (["server", f"--access-token={SECRET}"], {}, {}, SECRET),
        (["docker", "run", "-e", f"GITHUB_PAT={SECRET}"], {}, {}, SECRET),
        (["mcp-remote", "--header", f"Authorization: Bearer {SECRET}"], {}, {}, SECRET),
        (["server", "--config", f'{{"apiKey":"{SECRET}"}}'], {}, {}, SECRET),
        ([f"https://example.com/mcp?user=ada&key={SECRET}&v=2"], {}, {}, SECRET),
        ([], {"Authorization": f"Bearer {SECRET}"}, {}, SECRET),
        ([], {}, {"PGPASSWORD": SECRET}, SECRET),
        ([], {}, {"DATABASE_URL": "postgres://ada:correct%40horse@db/shop"}, "correct@horse"),
        ([], {}, {"SENTRY_DSN": f"https://{TOKEN}@example.com/7"}, TOKEN),
        ([], {}, {"COSMOS_PRIMARY_KEY": TOKEN}, TOKEN),
        ([], {}, {"LLM": f"sk-proj-{TOKEN}"}, f"sk-proj-{TOKEN}"),
        (["server", f"ghp_{TOKEN}"], {}, {}, f"ghp_{TOKEN}"),
        ([], {}, {"GPG_PASSPHRASE": "a horse of a sort"}, "a horse of a sort"),
        ([], {}, {"SIGNING_KEY": f"-----BEGIN KEY-----\n{TOKEN}\n-----END KEY-----"}, TOKEN),
    ],
)
def test_a_secret_is_found(words, headers, environment, secret):
    assert secret in find_secrets(words, headers, environment)


@pytest.mark.parametrize(
    "words",
    [
        ["npx", "-y", "@playwright/mcp@0.0.88", "--max-tokens", "100000000", "/srv/shop"],
        ["git-server", "--commit", "3f786850e387550fdab836ed7e6dc881de23001b"],
        ["drive-server", "1BxiMVs0XRA5nFMdKvBdBZjgmUUqptlbs74OgvE2upms"],
        ["sql-server", "--primary-key", "order_id", "--no-password", "--read-only"],
        ["sql-server", "postgres://postgres:postgres@db/shop"],
        ["https://example.com/team/5F0E3DAD-9990-8345-F743-9F8FFABDFFC4/mcp"],
    ],
)
def test_ordinary_settings_are_no_secrets(words):
    environment = {
        "PWD": "/workspace",
        "OLDPWD": "/workspace2",
        "AWS_ACCESS_KEY_ID": "id-of-the-key",
        "STRIPE_PUBLIC_KEY": "shown-to-all",
        "KEYBOARD_LAYOUT": "de-latin1",
        "PYTHON_PACKAGE": "sk-learn-contrib-lightning",
        "SSH_AUTH_SOCK": "/run/user/1000/agent",
        "GIT_AUTHOR_NAME": "Ada Lovelace",
        "API_KEY": "none",
        "JIRA_PROJECT_KEY": "PLATFORM2",
        "AUTH_MODE": "service_account",
        "TOKEN_URL": "https://example.com/token",
        "SSH_PRIVATE_KEY": "~/.ssh/id_ed25519",
        "AWS_SECRET_NAME": "prod/shop/db",
        "POSTGRES_PASSWORD": "postgres",
    }
    headers = {"Accept": "application/json", "X-Tenant": "Zq8x1LmN0pRs7TuV3wXy5A"}
    assert find_secrets(words, headers, environment) == set()
