"""Java, Maven, and Apache Kafka's jars."""

import logging
import re
import shutil
import ssl
import warnings
from pathlib import Path

from hippostream.errors import HippostreamError, one_line
from hippostream.settings import cache_folder
from hippostream.stack.conda import install, installing
from hippostream.stack.processes import output_of

log = logging.getLogger(__name__)

KAFKA_VERSION = "4.3.2"
_OLDEST_JAVA = 17
_COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
_JARS = {
    "org.apache.kafka:kafka_2.13": KAFKA_VERSION,
    # Without a binding the broker logs nothing.
    "org.slf4j:slf4j-api": "2.0.17",
    "org.slf4j:slf4j-simple": "2.0.17",
}


async def find_java() -> Path:
    """The home folder of a Java that can run Kafka."""
    if java := shutil.which("java"):
        _, properties = await output_of([java, "-XshowSettings:properties", "-version"])
        version = re.search(r"java\.specification\.version = (\d+)", properties)
        home = re.search(r"java\.home = (.+)", properties)
        if version and home and int(version[1]) >= _OLDEST_JAVA:
            return Path(home[1])
    return await install("openjdk-25", "openjdk=25") / "lib" / "jvm"


async def kafka_jars(java_home: Path) -> Path:
    folder = cache_folder() / "programs" / f"kafka-{KAFKA_VERSION}"
    async with installing(folder) as needed:
        if needed:
            maven = await _find_maven()
            log.info("Fetching Apache Kafka %s into %s. This happens once.", KAFKA_VERSION, folder)
            await _copy_jars(maven, java_home, folder)
    return folder / "libs"


async def _find_maven() -> Path:
    if maven := shutil.which("mvn"):
        return Path(maven)
    return await install("maven-3", "maven=3.9", "openjdk=25") / "bin" / "mvn"


async def _copy_jars(maven: Path, java_home: Path, folder: Path) -> None:
    (folder / "pom.xml").write_text(_pom())
    command = [
        str(maven),
        "--batch-mode",
        "--quiet",
        f"--file={folder / 'pom.xml'}",
        f"-Dmaven.repo.local={cache_folder() / 'maven'}",
        f"-DoutputDirectory={folder / 'libs'}",
        "-DincludeScope=runtime",
        _COPY_JARS,
    ]
    environment = {"JAVA_HOME": str(java_home)}
    status, printed = await output_of(command, environment)
    if status and "PKIX" in printed:
        # Behind a private certificate authority, a JDK's own trust store is not enough.
        trust = [
            f"-Djavax.net.ssl.trustStore={_write_system_trust_store(folder / 'trust.p12')}",
            "-Djavax.net.ssl.trustStorePassword=public",
        ]
        status, printed = await output_of([*command, "--update-snapshots", *trust], environment)
    if status:
        cause = next((line for line in printed.splitlines() if "ERROR" in line), printed)
        raise HippostreamError(
            f"Maven could not fetch Kafka ({one_line(cause)}). Check the network and Maven's "
            "settings.xml, or set HIPPOSTREAM_KAFKA to a broker and start the workers alone."
        )


def _write_system_trust_store(path: Path) -> Path:
    from cryptography import x509
    from cryptography.hazmat.primitives.serialization import BestAvailableEncryption, pkcs12

    authorities = ssl.create_default_context().get_ca_certs(binary_form=True)
    with warnings.catch_warnings(action="ignore"):  # some old roots have odd serial numbers
        certificates = [
            pkcs12.PKCS12Certificate(x509.load_der_x509_certificate(authority), b"%d" % number)
            for number, authority in enumerate(authorities)
        ]
    path.write_bytes(
        pkcs12.serialize_java_truststore(certificates, BestAvailableEncryption(b"public"))
    )
    return path


def _pom() -> str:
    dependencies = "".join(
        "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version>"
        "</dependency>".format(*artifact.split(":"), version)
        for artifact, version in _JARS.items()
    )
    return (
        "<project><modelVersion>4.0.0</modelVersion><groupId>hippostream</groupId>"
        "<artifactId>kafka</artifactId><version>1</version>"
        f"<dependencies>{dependencies}</dependencies></project>"
    )
