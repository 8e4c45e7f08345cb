"""One Apache Kafka node in KRaft mode, run from the jars that pom.xml names."""

import hashlib
import subprocess
import tempfile
import uuid
from contextlib import suppress
from pathlib import Path

from deploy.credentials import ADMIN, USER, Credentials
from deploy.server import CACHE, HOST, Server, StartFailed, Unavailable, program
from railwatch.schemas.servers import KafkaSettings

POM = Path(__file__).with_name("pom.xml")
JAVA_OPTIONS = [
    "-Xmx768m",
    # The quick compiler and the plain collector start sooner and leave the cores to the workers.
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    "-Djava.net.preferIPv4Stack=true",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
]
READY_LINE = "Kafka Server started"
SINGLE_NODE = {
    "node.id": 1,
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "INTERNAL",
    "auto.create.topics.enable": "false",
    "offsets.topic.num.partitions": 1,
    "offsets.topic.replication.factor": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 500,
    # A killed broker cannot register again until its old session has run out.
    "broker.heartbeat.interval.ms": 500,
    "broker.session.timeout.ms": 6000,
    "log.cleaner.dedupe.buffer.size": 16 * 2**20,
    "log.segment.delete.delay.ms": 1000,
}


def fetch_jars() -> Path:
    """The folder of Kafka's jars in the user's cache, which Maven fills once per pom."""
    jars = CACHE / f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
    if jars.is_dir():
        return jars
    maven = [program("mvn", "maven"), "--batch-mode", "--quiet", f"--file={POM}"]
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        fetched = Path(scratch, "jars")
        goal = ["dependency:copy-dependencies", f"-DoutputDirectory={fetched}"]
        result = subprocess.run(maven + goal, capture_output=True, text=True)
        if result.returncode:
            cause = (result.stdout + result.stderr).strip().partition("\n")[0]
            raise Unavailable(f"Maven could not fetch Kafka: {cause}")
        with suppress(OSError):  # another process got there first
            fetched.rename(jars)
    return jars


class KafkaServer(Server):
    """With credentials, `port` speaks SASL over TLS, and the other two ask for a certificate."""

    def __init__(self, directory: Path, ports: list[int], credentials: Credentials | None) -> None:
        super().__init__(directory, ports[0])
        self.internal_port, self.controller_port = ports[1:]
        self._credentials = credentials

    def settings(self, username: str = ADMIN) -> KafkaSettings:
        values: dict[str, object] = {"brokers": f"{HOST}:{self.port}"}
        if self._credentials:
            values |= {
                "security_protocol": "SASL_SSL",
                "username": username,
                "password": self._credentials.password,
                "ca_file": self._credentials.certificate,
            }
        return KafkaSettings.model_validate(values)

    def _prepare(self) -> list[str]:
        java = [program("java", "default-jre-headless"), *JAVA_OPTIONS, "-cp", f"{fetch_jars()}/*"]
        config = self.directory / "server.properties"
        config.write_text("".join(f"{key}={value}\n" for key, value in self._config().items()))
        if not (self.directory / "data" / "meta.properties").exists():
            self._format([*java, "kafka.tools.StorageTool", "format", "--config", str(config)])
        return [*java, "kafka.Kafka", str(config)]

    def _format(self, command: list[str]) -> None:
        command += ["--cluster-id", uuid.uuid4().hex[:22]]
        if self._credentials:
            command += [
                f"--add-scram=SCRAM-SHA-{bits}=[name={name},password={self._credentials.password}]"
                for bits in (256, 512)
                for name in (ADMIN, USER)
            ]
        result = subprocess.run(command, capture_output=True, text=True)
        if "UnsupportedClassVersionError" in result.stderr:
            raise Unavailable("Kafka 4 needs Java 17 or newer")
        if result.returncode:
            raise StartFailed(f"Kafka could not format its storage: {result.stderr.strip()}")

    def _config(self) -> dict[str, object]:
        ports = {
            "CLIENT": self.port,
            "INTERNAL": self.internal_port,
            "CONTROLLER": self.controller_port,
        }
        protocols = ["SASL_SSL", "SSL", "SSL"] if self._credentials else ["PLAINTEXT"] * 3
        config = SINGLE_NODE | {
            "log.dirs": self.directory / "data",
            "listeners": ",".join(f"{name}://{HOST}:{port}" for name, port in ports.items()),
            "listener.security.protocol.map": ",".join(map("{}:{}".format, ports, protocols)),
            "controller.quorum.voters": f"1@{HOST}:{self.controller_port}",
        }
        return config | (_security(self._credentials) if self._credentials else {})

    def _is_ready(self) -> bool:
        return READY_LINE in self.log_file.read_text()


def _security(credentials: Credentials) -> dict[str, object]:
    modules = "org.apache.kafka.common.security"
    users = " ".join(f'user_{name}="{credentials.password}"' for name in (ADMIN, USER))
    scram = f"{modules}.scram.ScramLoginModule required;"
    return {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": credentials.key_and_certificate,
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": credentials.certificate,
        "ssl.client.auth": "required",  # applies to the two listeners without SASL
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
        "listener.name.client.plain.sasl.jaas.config": (
            f"{modules}.plain.PlainLoginModule required {users};"
        ),
        "listener.name.client.scram-sha-256.sasl.jaas.config": scram,
        "listener.name.client.scram-sha-512.sasl.jaas.config": scram,
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": f"User:{ADMIN};User:CN={ADMIN}",
    }
