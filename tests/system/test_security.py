"""TLS, logins and ACLs, against real servers."""

import base64
import json
from contextlib import suppress

import pytest

from hippostream import Client, HippostreamError, Settings, Trajectory
from hippostream.kafka.topics import ensure_topics
from tests.support.memory import APPLES
from tests.support.outages import outages_in
from tests.support.samples.history import make_history
from tests.support.servers.http_stub import http_stub
from tests.support.servers.secured import PASSWORD, secured_services, unsigned_token
from tests.support.waiting import eventually


async def sees_the_topics(settings):
    """The broker learns of a user and of an ACL a moment after they are confirmed."""
    with suppress(HippostreamError):
        await ensure_topics(settings)
        return True


async def has_handled_a_problem(client):
    return (await client.activity())["problems"].handled


async def test_every_role_works_with_just_what_topics_prints(spawn, llm, tmp_path):
    base = {"namespace": "acme", "partitions": 2, "replication": 1, "llm_url": llm.url}
    printing = spawn(Settings(**base), "topics", "--json")
    assert await printing.status() == 0
    needs = json.loads(printing.stdout)
    (token_file := tmp_path / "token").write_text(unsigned_token("operator") + "\r\n")
    token = unsigned_token("query-worker")

    async with secured_services(tmp_path, needs["redis_acl"]) as services:
        ca, certificate = tmp_path / "ca.pem", tmp_path / "client.pem"
        redis = f"127.0.0.1:{services.redis_port}?ssl_ca_certs={ca}&ssl_certfile={certificate}"
        base |= {"kafka_ca": ca, "redis": f"rediss://app:{PASSWORD}@{redis}"}
        as_client = Settings(**base, kafka=f"127.0.0.1:{services.tls_port}", kafka_cert=certificate)

        def login(mechanism, user, **more):
            fields = {"kafka_sasl": mechanism, "kafka_user": user, "kafka_password": PASSWORD}
            return Settings(**base | fields | more, kafka=f"127.0.0.1:{services.sasl_port}")

        with pytest.raises(HippostreamError, match=r"would not create.*hippostream topics"):
            await ensure_topics(as_client)
        for bits in (256, 512):
            services.add_scram_user("stream-worker", bits)
        services.provide(needs)
        await eventually(lambda: sees_the_topics(login("SCRAM-SHA-256", "stream-worker")))

        with http_stub(json.dumps({"access_token": token, "expires_in": 900}).encode()) as stub:
            url, grants = stub
            processes = [
                spawn(login("SCRAM-SHA-512", "stream-worker"), "stream-worker", "--verbose"),
                spawn(login("OAUTHBEARER", "q", kafka_token_url=url), "query-worker", "--verbose"),
            ]
            for worker in processes:
                await worker.ready(" ready: ")
            async with Client(login("PLAIN", "operator")) as operator:
                await make_history(operator)
                await operator.export(tmp_path / "export")
                await operator.rebuild()
            async with Client(as_client) as client:
                assert (await client.remember(Trajectory(**APPLES))).status == "duplicate"
                assert (await client.ask(APPLES["problem"])).recalled
                await eventually(lambda: has_handled_a_problem(client))
                with pytest.raises(HippostreamError, match="ACLs"):
                    await client.restore(tmp_path / "export")

            with_file = login("OAUTHBEARER", None, kafka_token_file=token_file)
            doctor = spawn(with_file, "doctor", "--json")
            assert await doctor.status() == 0
            assert {check["status"] for check in json.loads(doctor.stdout)["checks"]} == {"ok"}
        [(headers, form), *_] = grants
        assert base64.b64decode(headers["authorization"].split()[1]) == f"q:{PASSWORD}".encode()
        assert form == b"grant_type=client_credentials"

        wrong = f"not-{PASSWORD}"
        for settings, cause in [
            (login("PLAIN", "operator", kafka_password=wrong), "refused the login"),
            (login("SCRAM-SHA-512", "stream-worker", kafka_password=wrong), "refused the login"),
            (login("PLAIN", "operator", kafka_ca=None, kafka_tls=True), "KAFKA_CA"),
            (login("PLAIN", "operator", kafka_ca=None), "KAFKA_TLS"),
            (login("PLAIN", "operator", kafka_ca=token_file), "PEM file"),
            (login("OAUTHBEARER", None, kafka_token_file=tmp_path / "no"), "TOKEN_FILE"),
            (as_client.model_copy(update={"kafka_cert": None}), "_CERT"),
            (
                login("PLAIN", "operator", redis=f"rediss://app:{wrong}@{redis}"),
                "refused the login",
            ),
        ]:
            processes.append(failing := spawn(settings, "query-worker"))
            assert await failing.status() == 1
            assert cause in failing.stderr.splitlines()[-1]
        for process in processes:
            process.process.terminate()
            await process.status()
            assert outages_in(process.stderr) == []
            assert not any(secret in process.stderr for secret in (PASSWORD, token, "Traceback"))


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"kafka_sasl": "plain", "kafka_user": "u"}, "_PASSWORD"),
        ({"kafka_sasl": "OAUTHBEARER"}, "_TOKEN_FILE"),
        ({"kafka_user": "u", "kafka_password": PASSWORD}, "_SASL"),
        ({"redis": f"redis://app:{PASSWORD}/x@host:1"}, "percent-encoded"),
        ({"redis": f"redis://app:{PASSWORD}#x@host:1"}, "percent-encoded"),
    ],
)
def test_an_incomplete_login_is_named_and_not_quoted(fields, cause):
    with pytest.raises(ValueError, match=cause) as refusal:
        Settings(**fields)
    assert PASSWORD not in str(refusal.value)
