"""Every setting. Each is a flag of the CLI and a HIPPOSTREAM_ variable."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal, Self
from urllib.parse import urlsplit

import platformdirs
from pydantic import Field, SecretStr, ValidationInfo, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from hippostream.timings import Timings

ENV_PREFIX = "HIPPOSTREAM_"
DEFAULT_EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
STATIC_EMBEDDER = "static"
DEFAULT_LOCAL_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"

_TOKENS_ON_A_SERVER = 8192  # a reasoning model thinks for thousands before its first word
_WORKERS_OWN = {"model", "messages", "stream", "n", "max_tokens", "max_completion_tokens"}


def cache_folder() -> Path:
    """Where programs and converted models go. Anything in it can be made again."""
    return platformdirs.user_cache_path("hippostream")


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=ENV_PREFIX,
        env_ignore_empty=True,
        frozen=True,
        use_attribute_docstrings=True,
        hide_input_in_errors=True,
    )

    kafka: str = "127.0.0.1:19092"
    """Kafka's bootstrap servers, as host:port with commas between."""
    kafka_tls: bool = False
    """Whether Kafka is reached over TLS. A CA or a certificate implies it."""
    kafka_ca: Path | None = None
    """A PEM file of the authorities to trust. Unset: the system's."""
    kafka_cert: Path | None = None
    """A PEM file of the client's certificate."""
    kafka_key: Path | None = None
    """A PEM file of its private key, unless that is in the certificate's."""
    kafka_key_password: SecretStr | None = None
    """If that key is encrypted."""
    kafka_sasl: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] | None = None
    """The mechanism of Kafka's login: PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER."""
    kafka_user: str | None = None
    """The user; or for OAUTHBEARER, the client's id."""
    kafka_password: SecretStr | None = None
    """The password; or for OAUTHBEARER, the client's secret."""
    kafka_token_url: str | None = Field(default=None, repr=False)
    """For OAUTHBEARER: where the client's id and secret get a token."""
    kafka_token_scope: str | None = None
    """The scope to ask for there."""
    kafka_token_file: Path | None = None
    """For OAUTHBEARER: a file that always holds a valid token."""
    kafka_token_extensions: str = ""
    """For OAUTHBEARER: SASL extensions, as name=value with commas between."""
    redis: str = Field(default="redis://127.0.0.1:19379", repr=False)
    """The URL of a Redis 8 with vector sets, or of any node of a cluster."""
    gateway: str = "127.0.0.1:19080"
    """Where the HTTP gateway listens, as host:port."""
    monitor: str = "127.0.0.1:0"
    """Where a worker or a gateway serves its health and metrics. The port 0 is any free one."""
    log_format: Literal["text", "json"] = "text"
    """text, or json, which has a line for every event too."""
    namespace: str = Field(default="hippostream", pattern=r"^[A-Za-z0-9._-]{1,200}$")
    """The prefix of topics, consumer groups and keys."""
    home: Path = Field(default_factory=lambda: platformdirs.user_data_path("hippostream"))
    """The folder for the local stack's data and logs."""
    partitions: int = Field(default=8, ge=1)
    """Partitions of each topic that is created, and so the most workers of a kind."""
    replication: int | None = Field(default=None, ge=1, le=32767)
    """Replicas of each topic that is created. Unset: one a broker, up to 3."""

    embedder: str | None = None
    """static, or a sentence-transformers model's name or folder. Unset: the memory's own."""
    embedder_runtime: Literal["auto", "sentence-transformers"] = "auto"
    """auto runs the default embedder in int8 where there is no GPU; sentence-transformers never."""
    embedder_threads: int | None = Field(default=None, ge=1, le=1024)
    """The cores that the embedder may use. Unset: all, and at most 8 in int8."""
    shards: int | None = Field(default=None, ge=1, le=1024)
    """Vector sets per tenant, when the memory is first made or rebuilt. Unset: 1, or as it is."""
    extraction: Literal["names", "llm"] = "names"
    """How a document's entities are found: `names` by rule, or `llm`, which adds triples."""

    redact: str = "secrets"
    """What is masked beside secrets: emails, phones, cards, with commas between. Or none."""
    redact_pattern: str | None = None
    """A regular expression of your own, whose matches are masked too."""
    failure_pattern: str | None = None
    """A regular expression of your own: a tool's result that matches it has failed."""
    advice_min_runs: int = Field(default=2, ge=1)
    """How many different people's runs must agree on a lesson."""
    advise_past_refusals: bool = False
    """Whether advice shows calls that got past a refusal of permission or policy."""
    review_lessons: bool = False
    """Whether learned lessons stay `proposed`, and out of advice, until a person approves them."""
    distill: bool = False
    """Whether query workers have the LLM propose rules from failed and corrected runs."""
    distill_daily_tokens: int = Field(default=200_000, ge=10_000)
    """The most tokens that all workers together spend on that in a day, by UTC."""
    max_age_s: int | None = Field(default=None, ge=1)
    """The age at which a source is pruned. Unset: never."""
    max_sources: int | None = Field(default=None, ge=1)
    """The sources that a tenant may hold; further new ones are refused. Unset: any number."""
    span_ttl_s: int = Field(default=900, ge=1, le=7 * 24 * 3600)
    """How long a trace's spans are kept after its last new one, to be joined with later ones."""
    span_buffer_bytes: int = Field(default=256 * 2**20, ge=1)
    """The most bytes of spans that are kept for one tenant. Past it, a sender gets 429."""
    learn: bool = True
    """Whether an answer that is verified as correct becomes a trajectory."""
    control_share: float = Field(default=0, ge=0, le=1)
    """The share of problems and runs, chosen by id, that gets no memory, to measure the gain."""

    llm_url: str | None = Field(default=None, repr=False)
    """The base URL of an OpenAI-compatible server. Unset: a small model inside the worker."""
    llm_model: str | None = None
    """The server's model; or, without a URL, a chat model by its Hugging Face name or folder."""
    llm_api_key: SecretStr | None = None
    """The server's key."""
    llm_timeout_s: float = Field(default=120, gt=0, le=86_400)
    """How long the server may be silent before a call is given up, and made again."""
    llm_reasoning_effort: str | None = Field(default=None, pattern=r"^[a-z]{1,20}$")
    """How hard a server's reasoning model thinks, such as low or high. Unset: as it chooses."""
    llm_parameters: str | None = Field(default=None, repr=False)
    """A JSON object of further parameters for each request to the server."""

    upstream_url: str | None = Field(default=None, repr=False)
    """The base URL that the proxy forwards to. Unset: the LLM's."""
    anthropic_upstream_url: str | None = Field(default=None, repr=False)
    """The base URL for the requests of Anthropic's clients. Unset: the other upstream."""
    proxy_watch: bool = False
    """Whether the proxy only records runs, and gives no advice."""
    proxy_deadline_s: float = Field(default=1, gt=0, le=60)
    """How long the proxy waits for the memory, before a request goes on without advice."""
    proxy_drain_s: int = Field(default=300, ge=1, le=86_400)
    """How long a gateway that is stopped lets the models finish their replies."""
    concurrency: int = Field(default=16, ge=1)
    """Problems in flight in one query worker, or extractions in one stream worker."""
    max_tokens: int = Field(default=512, ge=1)
    """Completion tokens for a problem that sets none. Unless it is set, a server gets 8192."""
    min_similarity: float = Field(default=0.5, ge=-1, le=1)
    """The cosine below which experience is not used."""
    max_recalls: int = Field(default=2, ge=0)
    """How often the reasoning on one problem may be stopped, to recall more."""
    answer_ttl_s: int = Field(default=7 * 24 * 3600, ge=1)
    """How long an answer is kept, to be given again to the same problem under the same id."""
    reply_topics: str = ""
    """Topics that a problem may name for its answer, with commas between; * is a wildcard."""

    _timings: Timings = Timings()  # private, so that it is neither a flag nor a variable

    @field_validator("kafka")
    @classmethod
    def _check_servers(cls, servers: str) -> str:
        addresses = [address.strip() for address in servers.split(",")]
        if not all(re.fullmatch(r"[^/\s]+:\d{1,5}", address) for address in addresses):
            raise ValueError("must be host:port, or several with commas between")
        return ",".join(addresses)

    @field_validator("gateway", "monitor")
    @classmethod
    def _check_address(cls, address: str, about: ValidationInfo) -> str:
        parts = urlsplit(f"//{address}")
        has_port = parts.port or (parts.port == 0 and about.field_name == "monitor")
        if not parts.hostname or not has_port or parts.path:
            raise ValueError("must be host:port, such as 127.0.0.1:19080")
        return address

    @field_validator("kafka_sasl", mode="before")
    @classmethod
    def _in_capitals(cls, mechanism: object) -> object:
        return mechanism.upper() if isinstance(mechanism, str) else mechanism

    @field_validator("kafka_token_extensions")
    @classmethod
    def _check_extensions(cls, listed: str) -> str:
        pairs = listed.split(",") if listed else []
        if not all(re.fullmatch(r" *(?!auth=)[A-Za-z]+=[!-~][ -~]*", pair) for pair in pairs):
            raise ValueError("must be like logicalCluster=lkc-1a2b,identityPoolId=pool-3c4d")
        return listed

    @field_validator("redact")
    @classmethod
    def _check_kinds(cls, listed: str) -> str:
        kinds = {kind.strip().lower().removesuffix("s") for kind in listed.split(",")}
        if kinds == {"none"}:
            return "none"
        if not kinds <= {"secret", "email", "phone", "card"}:
            raise ValueError("must be none, or some of secrets, emails, phones, cards")
        return ",".join(f"{kind}s" for kind in sorted(kinds))

    @field_validator("redact_pattern", "failure_pattern")
    @classmethod
    def _check_pattern(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except re.error as error:
            raise ValueError(f"is not a regular expression ({error})") from None
        return pattern

    @field_validator("llm_parameters")
    @classmethod
    def _check_parameters(cls, text: str | None) -> str | None:
        parameters = None
        with suppress(ValueError):
            parameters = json.loads(text or "{}")
        if not isinstance(parameters, dict):
            raise ValueError('must be a JSON object, such as {"top_k": 20}')
        if taken := parameters.keys() & _WORKERS_OWN:
            raise ValueError(f"cannot have {', '.join(sorted(taken))}, which the worker sets")
        return text

    @field_validator("redis")
    @classmethod
    def _check_redis_url(cls, url: str) -> str:
        return _checked_url(url, ("redis", "rediss", "unix"), "redis://127.0.0.1:19379")

    @field_validator("llm_url", "upstream_url", "anthropic_upstream_url", "kafka_token_url")
    @classmethod
    def _check_http_url(cls, url: str | None) -> str | None:
        return _checked_url(url, ("http", "https"), "http://127.0.0.1:8000/v1") if url else None

    @model_validator(mode="after")
    def _check_login(self) -> Self:
        has_login = self.kafka_user and self.kafka_password
        if self.kafka_sasl == "OAUTHBEARER":
            if not self.kafka_token_file and not (self.kafka_token_url and has_login):
                raise ValueError(
                    "OAUTHBEARER needs HIPPOSTREAM_KAFKA_TOKEN_FILE, "
                    "or else _TOKEN_URL with _USER and _PASSWORD"
                )
        elif self.kafka_sasl and not has_login:
            raise ValueError(f"{self.kafka_sasl} needs HIPPOSTREAM_KAFKA_USER and _PASSWORD")
        elif not self.kafka_sasl and (self.kafka_user or self.kafka_token_file):
            raise ValueError("A login to Kafka needs its mechanism in HIPPOSTREAM_KAFKA_SASL")
        return self

    @model_validator(mode="after")
    def _check_distiller(self) -> Self:
        if self.distill and not (self.llm_url or self.llm_model):
            raise ValueError("The distiller needs an LLM in HIPPOSTREAM_LLM_URL or _LLM_MODEL")
        return self

    @property
    def token_limit(self) -> int:
        """`max_tokens`, with the default that fits the LLM."""
        is_set = "max_tokens" in self.model_fields_set
        return self.max_tokens if is_set or not self.llm_url else _TOKENS_ON_A_SERVER

    @property
    def timings(self) -> Timings:
        return self._timings

    def with_timings(self, **seconds: float) -> Self:
        changed = self.model_copy()
        changed._timings = replace(self._timings, **seconds)
        return changed

    def as_environment(self) -> dict[str, str]:
        """The variables that give a child process these settings."""
        unset = {"max_tokens"} - self.model_fields_set  # whose default goes by the LLM
        return {
            ENV_PREFIX + name.upper(): (
                value.get_secret_value() if isinstance(value, SecretStr) else str(value)
            )
            for name, value in self
            if value is not None and name not in unset
        }


def without_credentials(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def _checked_url(url: str, schemes: tuple[str, ...], example: str) -> str:
    with suppress(ValueError):  # whose message may quote a password
        parts = urlsplit(url)
        # Reading the port validates it. An @ further on is in a password that was not escaped.
        is_garbled = "@" in parts.fragment or re.match(r"/[^/]*@", parts.path)
        if parts.scheme in schemes and parts.port != 0 and not is_garbled:
            return url
    raise ValueError(f"must be a URL such as {example}, with a password percent-encoded")
