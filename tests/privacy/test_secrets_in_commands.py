import json
import random
import shlex
from collections import Counter

import pytest

from hippostream import Settings, Trajectory
from hippostream.actions.model import Role
from hippostream.actions.shell import shell_actions
from hippostream.privacy.redaction import Redactor

REDACTOR = Redactor(Settings())
COMMANDS = [
    "mysql -u app -p{} shop",
    "/usr/bin/mariadb-dump -uroot -p{} shop > shop.sql",
    "docker exec -i db mysqldump -p{} shop",
    "mysqladmin -u root password {}",
    "redis-cli -h cache -p 6379 -a {} ping",
    "redis-cli AUTH default {}",
    "redis-server --requirepass {}",
    "curl -s -u deploy:{} http://localhost/x",
    "curl -sSu deploy:{} http://localhost/x",
    "curl --user=deploy:{} http://localhost/x",
    "curl -H X-Api-Key:{} http://localhost/x",
    "sshpass -p {} ssh -p 22 box",
    "az login --service-principal -u app -p {} --tenant t",
    "docker login -u ci -p {} registry.test",
    "docker --config ci login -p {}",
    "helm registry login registry.test -u ci -p {}",
    "mongosh -u app -p {} shop",
    "sqlcmd -S db -U sa -P {}",
    "ldapsearch -x -D cn=admin -w {} uid=ann",
    "zip -r -P {} out.zip src",
    "7z a -p{} out.7z src",
    "openssl rsa -in a.key -passin pass:{}",
    "openssl enc -aes-256-cbc -k {} -in a",
    "keytool -list -storepass {} -keystore a",
    "htpasswd -bc users ann {}",
    "htpasswd -nb ann {}",
    "smbclient //box/share -U ann%{}",
    "deploy --password {} --fast",
    "deploy --db-password={}",
    "deploy --token {}",
    "deploy --client-secret {}",
    "CI_TOKEN={} make release",
    "docker run -p 80:80 -e APP_SECRET={} web",
    "export api_key={}",
    "kubectl create secret generic db --from-literal=token={}",
    "aws configure set aws_secret_access_key {}",
    "npm config set //registry.test/:_authToken {}",
    "mvn verify -Dsonar.token={}",
]
FED = [
    "echo {} | docker login -u ci --password-stdin",
    "printf '%s' {} | sudo -S ls",
    "gh auth login --with-token <<< {}",
]
SETTINGS = {
    "alone": lambda command: command,
    "in a script": lambda command: f"cd app && {command}; echo 'done'",
    "in JSON": lambda command: json.dumps({"command": f"ls\n{command}", "timeout": 5}),
    "in JSON twice": lambda command: json.dumps({"arguments": json.dumps({"cmd": command})}),
    "in a reply": lambda command: f"It isn't up, so I'll run `{command}` and see what's there.",
    "in a block": lambda command: f"Don't wait:\n```sh\n$ {command}\n```\nThat's all.",
    "over ssh": lambda command: f"ssh box {shlex.quote(command)} && echo 'done'",
    "in Python": lambda command: f"os.system({command!r})",
}


def masked(value):
    return REDACTOR.value(value, Counter())


@pytest.mark.parametrize("command", COMMANDS + FED)
def test_a_secret_is_masked_by_its_place_wherever_the_command_stands(command):
    for name, put in SETTINGS.items():
        once = masked(put(command.format("walrus")))
        expected = [put(command.format(f"[masked {kind}]")) for kind in ("password", "API key")]
        assert once in expected, name
        assert masked(once) == once, name


@pytest.mark.parametrize("command", COMMANDS)
def test_a_secret_is_masked_in_a_list_of_words(command):
    words = command.format("walrus").split()
    for value in (words, json.dumps(words), f"subprocess.run({words})"):
        once = masked(value)
        assert "walrus" not in str(once)
        assert str(once).count("[masked") == 1
        assert masked(once) == once


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("secret", ["walrus", "[masked password]"])
def test_a_secret_is_one_operand_whether_or_not_it_is_masked(command, secret):
    [action] = shell_actions(command.format(secret))
    assert [each.role for each in action.operands if secret in each.value] == [Role.SECRET]


def test_no_part_of_an_awkward_password_is_left_and_json_stays_json():
    chance = random.Random(7)
    for _ in range(300):
        password = "QZ" + "".join(chance.choices("!#$%&*;|()<> \"'é=:,@", k=3)) + "XJ"
        command = chance.choice(COMMANDS + FED).format(shlex.quote(password))
        for name in ("alone", "in JSON", "in JSON twice", "over ssh"):
            once = masked(SETTINGS[name](command))
            assert "QZ" not in once, command
            assert "XJ" not in once, command
            assert masked(once) == once
            assert "JSON" not in name or json.loads(once)


@pytest.mark.parametrize(
    "form",
    [
        "curl 'https://files.test/a.zip?sv=2024&sig={}&se=1'",
        "See https://files.test/a?X-Amz-Expires=60&X-Amz-Signature={}",
        "wget https://files.test/a?token={}",
        'curl -H "Authorization: Token {}" -H "Accept: text/csv" localhost',
        "curl -d '{{\n  \"a\": 1\n}}' \\\n  -u ann:{} localhost",
        "curl localhost/a?b=1&c=2 -u ann:{}",
        "Failed:\\nmysql -p{}",
        "curl -H 'Cookie: {}' localhost",
        "n=$(mysql -p{} -e 'select 1')",
        'echo "rows: $(mysql -p{})"',
        "mysql -e \"CREATE USER ann IDENTIFIED BY '{}'\"",
        '{{"command": "mysql", "args": ["-u", "app", "-p{}"]}}',
        '{{"command": "ls\\nmysql -p{} sho',
    ],
)
def test_other_places_of_a_secret(form):
    expected = [form.format(f"[masked {kind}]") for kind in ("password", "API key")]
    assert masked(form.format("walrus")) in expected


def test_a_program_and_its_arguments_may_be_two_fields():
    call = {"command": "redis-cli", "args": ["-a", "walrus"]}
    assert masked(call) == call | {"args": ["-a", "[masked password]"]}


@pytest.mark.parametrize(
    "text",
    [
        "docker run login -p 8080; az group list -p x",
        "mkdir -p mysql && ssh -p 22 box && cp -pr a b",
        "docker run --name mysql -p3306:3306 -u 1000:1000 mysql:8",
        "docker run -d --name mongo -p 27017 mongo",
        "mysql -u app -p shop; mysql -P3306 --protocol=tcp | tee -pa log",
        "find /var/lib/mysql -print; find . -name mysql -prune",
        "sshpass -f pw ssh -p 22 box; redis-cli -p 6379 ping",
        'mysql -p"$DB_PASSWORD"; curl -u "ann:${PW}" x; deploy --token $(cat t) --password <pw>',
        "curl -u ann localhost; curl -H 'Accept: text/csv' -b jar.txt localhost",
        "Use --password to set it, or the --token option.",
        "  --password string   Password\n  --token TOKEN   The token\n  --api-key=API_KEY",
        "psql --no-password shop; ansible --ask-pass all; train --max-tokens 5 --eos-token end",
        "docker login --password-stdin registry.test < token.txt; cat t | gh auth login",
        "SORT_KEY=name TOKENIZERS_PARALLELISM=false BYPASS=1 OLDPWD=/srv run",
        "for a, b in zip(x, y): parse(token=token, secret=self.secret)",
        "echo hello | grep -P 'h.'; openssl rsa -passin env:PW; docker build --secret id=npm .",
    ],
)
def test_what_only_resembles_a_secrets_place_stays(text):
    for put in SETTINGS.values():
        assert masked(put(text)) == put(text)


def run_that_echoes(password):
    call = {"id": "1", "name": "shell", "arguments": json.dumps({"cmd": f"mysql -p{password}"})}
    return [
        {"role": "user", "content": f"Log in with {password}."},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": f"'{password}' was refused"},
    ]


@pytest.mark.parametrize("password", ["walrus", "k9!x", "assistant"])
def test_a_secret_is_masked_wherever_its_event_repeats_it(password):
    run, counts = REDACTOR.source(Trajectory(messages=run_that_echoes(password)))
    assert run.messages == run_that_echoes("[masked password]")
    assert counts == {"password": 3}


def test_a_password_that_is_an_everyday_word_is_masked_only_in_its_place():
    text = "mysql -u root -proot; ls /root"
    assert masked(text) == "mysql -u root -p[masked password]; ls /root"


def test_a_run_that_is_masked_piece_by_piece_remembers_its_secrets():
    known = {}
    pieces = [REDACTOR.value(each, Counter(), known) for each in run_that_echoes("walrus")[1:]]
    assert pieces == run_that_echoes("[masked password]")[1:]


def test_a_plain_word_is_looked_for_elsewhere_only_if_a_call_gave_it_as_a_password():
    assert masked([{"text": "vault login failed"}, "2 failed"])[1] == "2 failed"
    assert masked([{"cmd": "vault login walrus"}, "no walrus"])[1] == "no [masked password]"
