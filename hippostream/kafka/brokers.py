"""Reaching the brokers: their address, TLS and the login."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.conn import collect_hosts, create_conn
from aiokafka.errors import KafkaConnectionError, KafkaError

from hippostream.errors import HippostreamError, Outage, one_line
from hippostream.kafka.tokens import token_provider
from hippostream.settings import Settings

_TIMEOUT_MS = 15_000
_SETTLING_TRIES = 160
_SETTLING_PAUSE = 0.05


class _Admin(AIOKafkaAdminClient):  # type: ignore[misc]
    async def close(self) -> None:
        """aiokafka would swallow a cancellation here, and with it the caller's deadline."""
        await asyncio.shield(super().close())


class Brokers:
    def __init__(self, settings: Settings) -> None:
        self.address = settings.kafka
        self.timings = settings.timings
        self.security = _security(settings)
        self.options = {
            "bootstrap_servers": self.address,
            "metadata_max_age_ms": round(1000 * self.timings.metadata_age),
            **self.security,
        }
        """For aiokafka's producers and consumers."""

    @contextmanager
    def faults_as_outages(self) -> Iterator[None]:
        try:
            yield
        except (KafkaConnectionError, OSError) as error:
            raise self._unreachable() from error
        except KafkaError as error:
            advice = ""
            if "Authorization" in type(error).__name__:
                advice = " `hippostream topics` prints the ACLs that each role needs."
            raise Outage(f"Kafka at {self.address} failed ({one_line(error)}).{advice}") from error

    async def admin(self) -> AIOKafkaAdminClient:
        admin = _Admin(
            bootstrap_servers=self.address, request_timeout_ms=_TIMEOUT_MS, **self.security
        )
        try:
            with self.faults_as_outages():
                await admin.start()
        except BaseException as error:
            await admin.close()
            if isinstance(error, Outage):
                raise await self._cause() or error from error
            raise
        return admin

    @asynccontextmanager
    async def brief_admin(self) -> AsyncIterator[AIOKafkaAdminClient]:
        admin = await self.admin()
        try:
            with self.faults_as_outages():
                yield admin
        finally:
            await admin.close()

    async def _cause(self) -> Outage | None:
        """aiokafka says of every fault of a first connection only that it could not connect."""
        [(host, port, _), *_] = collect_hosts(self.address, randomize=False)
        try:
            connecting = create_conn(host, port, request_timeout_ms=3000, **self.security)
            (await asyncio.wait_for(connecting, 5)).close()
        except ssl.SSLError as error:
            return Outage(
                f"TLS with Kafka at {self.address} failed ({one_line(error)}). "
                "Check HIPPOSTREAM_KAFKA_CA and HIPPOSTREAM_KAFKA_CERT."
            )
        except PermissionError as error:
            return Outage(str(error))
        except (KafkaConnectionError, ConnectionResetError):
            return Outage(
                f"Kafka at {self.address} closed the connection. "
                "Check HIPPOSTREAM_KAFKA_TLS, _CERT and _SASL against its listener."
            )
        except KafkaError as error:
            return Outage(
                f"Kafka at {self.address} refused the login ({type(error).__name__}). "
                "Check HIPPOSTREAM_KAFKA_SASL, _USER and _PASSWORD."
            )
        except OSError:
            return None
        return Outage(
            f"Kafka at {self.address} takes a connection, and no request. It may be starting; "
            "or check HIPPOSTREAM_KAFKA_TLS, _CERT and _SASL against its listener."
        )

    def _unreachable(self) -> Outage:
        return Outage(
            f"Cannot reach Kafka at {self.address}. "
            "Run `hippostream up`, or correct HIPPOSTREAM_KAFKA."
        )


async def while_settling() -> AsyncIterator[None]:
    """The tries to give a broker, which applies a change a moment after it is confirmed."""
    for _ in range(_SETTLING_TRIES):
        yield
        await asyncio.sleep(_SETTLING_PAUSE)


def _security(settings: Settings) -> dict[str, Any]:
    has_tls = bool(settings.kafka_tls or settings.kafka_ca or settings.kafka_cert)
    protocol = "SSL" if has_tls else "PLAINTEXT"
    options: dict[str, Any] = {
        "security_protocol": f"SASL_{protocol}" if settings.kafka_sasl else protocol,
        "ssl_context": _tls(settings) if has_tls else None,
    }
    if settings.kafka_sasl == "OAUTHBEARER":
        options["sasl_oauth_token_provider"] = token_provider(settings)
    elif settings.kafka_password:
        options["sasl_plain_username"] = settings.kafka_user
        options["sasl_plain_password"] = settings.kafka_password.get_secret_value()
    return options | ({"sasl_mechanism": settings.kafka_sasl} if settings.kafka_sasl else {})


def _tls(settings: Settings) -> ssl.SSLContext:
    setting, password = "HIPPOSTREAM_KAFKA_CA", settings.kafka_key_password
    try:
        context = ssl.create_default_context(cafile=settings.kafka_ca)
        if settings.kafka_cert:
            setting = "HIPPOSTREAM_KAFKA_CERT, _KEY and _KEY_PASSWORD"
            # With no password at all, OpenSSL would ask for one at the terminal.
            secret = password.get_secret_value() if password else ""
            context.load_cert_chain(settings.kafka_cert, settings.kafka_key, secret)
    except OSError as error:
        raise HippostreamError(
            f"Cannot read a PEM file for Kafka's TLS ({one_line(error)}). Check {setting}."
        ) from error
    return context
