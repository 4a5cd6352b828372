from collections import Counter

import pytest

from hippostream import Document, Settings, Trajectory
from hippostream.privacy.events import masked_value
from hippostream.privacy.redaction import Redactor
from hippostream.schemas import encode
from tests.support.changes import keys_holding
from tests.support.samples.runs import acts, says

RANDOM = "q7Zx2Lm9Vb4Nc8Rt1Yw6Hk3Jd5Fs0Gp2Ae4Uo"  # joined to its prefixes here, for secret scanners
KEY = "sk-" + RANDOM
PEM = "-----BEGIN RSA PRIVATE " + f"KEY-----\n{RANDOM}\n{RANDOM}=="


def masked(value, **settings):
    return Redactor(Settings(**settings)).value(value, Counter())


@pytest.mark.parametrize(
    "text",
    [
        KEY,
        "sk-ant-api03-" + RANDOM,
        "ghp_" + RANDOM,
        "AKIA" + RANDOM[:16].upper(),
        f"Authorization: Bearer {RANDOM}",
        f'{{\\"api_key\\": \\"{RANDOM}\\"}}',
        f"OPENAI_API_KEY={RANDOM}",
        f"output\\n{KEY}",
        f"\x1b[32m{KEY}",
        f'os.environ["AZURE_OPENAI_KEY"] = "{RANDOM}"',
        f"**API key:** `{RANDOM}`",
        f"run --api-key {RANDOM}",
        f"mysql://app:p@ss{RANDOM}@db",
        PEM.replace("\n", "\n12:"),
        f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}",
        f"git clone https://{RANDOM}@host/repo",
        f"SHOP_KEY={RANDOM[:12]}",
        f"postgres://app:{RANDOM}@db/orders",
        PEM + "\n-----END RSA PRIVATE KEY-----",
        PEM.replace("\n", "\\n"),
    ],
    ids=range(20),
)
def test_a_secret_is_masked_once_and_the_rest_stays(text):
    once = masked(f"Use {text} , then go on.")
    assert RANDOM[:12].lower() not in once.lower()
    assert once.startswith("Use ")
    assert once.endswith(", then go on.")
    assert masked(once) == once


@pytest.mark.parametrize(
    ("form", "password"),
    [
        ("DB_PASSWORD={}", "hunter"),
        ("export PGPASSWORD='{}'; psql", "correct horse"),
        ("MYSQL_PWD={}\\nHOME=/root", "a,b)c&d"),
        ("POSTGRES_PASSWORD: {}", "example"),
        ('{{"password": "{}", "user": "ann"}}', 'a \\"b\\" c'),
        ('{{"password":{}}}', "123456"),
        ('{{\\"newPassword\\": \\"{}\\"}}', "hunter"),
        ("login(user='ann', password='{}')", "x"),
        ('os.environ["DB_PASS"] = "{}"', "hunter"),
        ("Server=db;Pwd={};Database=orders", "hunter"),
        ("GET /login?password={}&user=ann", "hunter"),
        ("mysql --password {} orders", "hunter2"),
        ("db:\n  password: {}\n", "s3cr3t!"),
        ("My password is {}, thanks", "Tr0ub4dor"),
    ],
)
def test_a_value_that_is_named_a_password_is_masked_however_plain(form, password):
    once = masked(form.format(password))
    assert once == form.format("[masked password]")
    assert masked(once) == once


def test_a_field_that_is_named_a_password_is_masked():
    fields = {"password": "a b", "db": {"adminPassword": 1234}, "has_password": True}
    assert masked(fields) == fields | {
        "password": "[masked password]",
        "db": {"adminPassword": "[masked password]"},
    }


@pytest.mark.parametrize(
    "text",
    [
        "def login(user, password: str, passwd=None): connect(password=password, pwd=args.pwd)",
        'password = input("Password: ") or getpass("Password:", stream); print("done")',
        'if password == "": raise Error("password: required"); password=read_secret("db")',
        'DB_PASSWORD=${DB_PASSWORD} PWD=/home/ann {"password": "***", "passed": "all"}',
        'The password is wrong. {"password": {"type": "string"}}; tests_pass=3, pass: 12',
        "The bearer of bad news, and bearer instrumentalities.",
        "api_key = os.environ_of_this_process",
        "access_token = oauth2_client.fetch_token(); api_key = settings.openai_api_key_v2",
        "On authorization: basic concepts",
        "Set api_key=YOUR_API_KEY_GOES_HERE",
        "See sk-learn-pipelines-in-practice, and the risk-adjusted-return-of-2024-portfolios.",
        "commit 3f786850e387550fdab836ed7e6dc881de23001b at http://host:8000/a@b",
        "ann@example.org, +44 20 7946 0958, 4111 1111 1111 1111",
    ],
)
def test_by_default_nothing_but_secrets_is_masked(text):
    assert masked(text) == text


def test_personal_data_and_own_patterns_are_masked_when_the_settings_ask():
    text = "ann@example.org, +44 20 7946 0958, (555) 010-4477, 4111-1111-1111-1111, EMP-12"
    options = {"redact": "email, phones,cards", "redact_pattern": r"EMP-\d+|masked|x*"}
    once = masked(text, redact=options["redact"], redact_pattern=r"EMP-\d+|masked")
    kinds = ["e-mail address", "phone number", "phone number", "card number", "pattern"]
    assert once == ", ".join(f"[masked {kind}]" for kind in kinds)
    sums = "100 - 250 = -150 on 2024-05-20; 4111111111111112 and 3.14159265358979 and 1,200,000"
    assert masked(sums, **options) == sums
    assert masked(KEY, redact="none") == KEY


@pytest.mark.parametrize("wrong", [{"redact": "names"}, {"redact_pattern": "("}])
def test_an_unknown_kind_or_a_broken_pattern_is_refused(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        Settings(**wrong)


async def test_the_worker_masks_before_it_stores_and_a_rebuild_does_as_it_did(
    workers, client, database, settings
):
    workers.stream(redact="emails")
    run = Trajectory(
        messages=[
            *says("user", "Mail ann@example.org."),
            *acts("mail", "x" * 440 + f" {KEY} " * 9),
        ],
        metadata={"api_key": RANDOM},
    )
    receipt = await client.remember(run)
    assert receipt.event_id == run.source_id
    assert receipt.masked == {"e-mail address": 1, "API key": 10}
    await client.remember(Document(title=KEY, text=PEM, triples=[["key", "is", KEY]]))
    await client.rebuild()
    for secret in (RANDOM[:6], "ann@"):
        assert await keys_holding(database.redis, settings.namespace, secret) == []
    assert (await client.stats()).trajectories == 1


def test_a_scope_is_a_name_and_stays_as_it_is_in_a_run_and_in_a_dead_letter():
    """Masked, two scopes would become one, and a request for advice would find neither."""
    redactor, scope = Redactor(Settings(redact="emails")), "ann@example.org"
    run = Trajectory(messages=[*says("user", scope), *says("assistant", "Yes.")], scope=scope)
    letter = Trajectory.model_validate_json(masked_value(encode(run), run.kind, redactor))
    for safe in (redactor.source(run)[0], letter):
        assert (safe.scope, safe.messages[0]["content"]) == (scope, "[masked e-mail address]")
