"""Tokens for Kafka's OAUTHBEARER. A failure is an `OSError`, so that aiokafka tries again."""

import asyncio
import time
from pathlib import Path

from aiokafka.abc import AbstractTokenProvider

from hippostream.errors import one_line
from hippostream.settings import Settings, without_credentials

_USED_SHARE = 0.8  # of a token's life
_DEFAULT_LIFE = 60


class _Tokens(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, extensions: dict[str, str]) -> None:
        self._extensions = extensions

    def extensions(self) -> dict[str, str]:
        return self._extensions


class TokenFile(_Tokens):
    """Read for every connection, as something else keeps it current."""

    def __init__(self, path: Path, extensions: dict[str, str]) -> None:
        super().__init__(extensions)
        self._path = path

    async def token(self) -> str:
        try:
            return self._path.read_text("utf-8-sig").strip()
        except (OSError, UnicodeError) as error:
            raise PermissionError(
                f"Cannot read a token from {self._path} ({type(error).__name__}). "
                "Check HIPPOSTREAM_KAFKA_TOKEN_FILE."
            ) from None


class ClientCredentials(_Tokens):
    """OAuth 2's grant of that name. faust's threads share it, so it holds nothing of one loop."""

    def __init__(
        self, url: str, login: tuple[str, str], scope: str | None, extensions: dict[str, str]
    ) -> None:
        super().__init__(extensions)
        self._url, self._login = url, login
        self._form = {"grant_type": "client_credentials"} | ({"scope": scope} if scope else {})
        self._token, self._good_until = "", 0.0

    async def token(self) -> str:
        if time.monotonic() >= self._good_until:
            await asyncio.to_thread(self._fetch)
        return self._token

    def _fetch(self) -> None:
        import httpx2

        try:
            response = httpx2.post(self._url, data=self._form, auth=self._login, timeout=10)
            if response.is_error:
                raise ValueError(f"status {response.status_code}")
            grant = response.json()
            life = float(grant.get("expires_in") or _DEFAULT_LIFE)
            self._token = grant["access_token"]
        except (httpx2.HTTPError, ValueError, KeyError, AttributeError) as error:
            raise PermissionError(
                f"{without_credentials(self._url)} gave no token for Kafka ({one_line(error)}). "
                "Check HIPPOSTREAM_KAFKA_TOKEN_URL, _USER and _PASSWORD."
            ) from None
        self._good_until = time.monotonic() + _USED_SHARE * life


def token_provider(settings: Settings) -> AbstractTokenProvider:
    pairs = (each.partition("=") for each in settings.kafka_token_extensions.split(",") if each)
    extensions = {name.strip(): value.strip() for name, _, value in pairs}
    if settings.kafka_token_file:
        return TokenFile(settings.kafka_token_file, extensions)
    url, user, password = settings.kafka_token_url, settings.kafka_user, settings.kafka_password
    assert url and user and password  # noqa: PT018 - the settings have checked that
    login = user, password.get_secret_value()
    return ClientCredentials(url, login, settings.kafka_token_scope, extensions)
