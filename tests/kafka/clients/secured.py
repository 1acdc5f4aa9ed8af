"""A secured cluster: one Apache Kafka with a listener for each way in, and ACLs."""

import subprocess
from pathlib import Path

import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AdminClient,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from tests.kafka.broker import Cluster
from tests.kafka.clients.helpers import (
    until,
)

PASSWORD = "generated-s3cret"
LISTENERS = {
    "TLS": "SSL",
    "MUTUAL": "SSL",
    "LOGIN": "SASL_SSL",
    "BARE": "SASL_PLAINTEXT",
    "OIDC": "SASL_PLAINTEXT",
    "IAM": "SASL_SSL",
    "FAR": "SASL_PLAINTEXT",
}
MODULES = "org.apache.kafka.common.security"
FAR_HOST = "127.1"
"""A short spelling of 127.0.0.1, which stream-nb takes for another machine."""


class SecuredCluster(Cluster):
    """Its listener FAR sends clients on to FAR_HOST."""

    def _config(self, node):
        config = super()._config(node)
        advertised = config["advertised.listeners"].replace("FAR://127.0.0.1", f"FAR://{FAR_HOST}")
        if self._zookeeper:
            config["authorizer.class.name"] = "kafka.security.authorizer.AclAuthorizer"
        return config | {"advertised.listeners": advertised}


@pytest.fixture(scope="session")
def pem(tmp_path_factory):
    """Generated files: `ca` signs `broker` and `client`, and no one signs `stranger`."""
    folder = tmp_path_factory.mktemp("pem")

    def openssl(command):
        subprocess.run(["openssl", *command.split()], cwd=folder, check=True, capture_output=True)

    signed = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE"
    for who, options in {
        "ca": "-addext keyUsage=keyCertSign",
        "stranger": "",
        "broker": f"{signed} -addext subjectAltName=IP:127.0.0.1",
        "client": signed,
    }.items():
        openssl(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 2 "
            f"-subj /CN={who} -keyout {who}.key -out {who}.crt {options}"
        )
    openssl(f"pkey -in client.key -aes256 -passout pass:{PASSWORD} -out locked.key")
    both = (folder / "broker.key").read_text() + (folder / "broker.crt").read_text()
    (folder / "broker.pem").write_text(both)
    (folder / "password").write_text(PASSWORD + "\n")
    return {file.name: str(file) for file in folder.iterdir()}


@pytest.fixture(scope="session")
def secured(java, pem):
    """Everyone may do anything, except the user `app`, who starts with no permission."""
    users = f'user_root="{PASSWORD}" user_app="{PASSWORD}"'
    plain = f"{MODULES}.plain.PlainLoginModule required {users};"
    scram = f"{MODULES}.scram.ScramLoginModule required;"
    subject = 'unsecuredLoginStringClaim_sub="root"'
    bearer = f"{MODULES}.oauthbearer.OAuthBearerLoginModule required {subject};"
    properties = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.key": Path(pem["broker.key"]).read_text().replace("\n", " "),
        "ssl.keystore.certificate.chain": Path(pem["broker.crt"]).read_text().replace("\n", " "),
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": pem["ca.crt"],
        "listener.name.mutual.ssl.client.auth": "required",
        "listener.name.login.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
        "listener.name.login.plain.sasl.jaas.config": plain,
        "listener.name.login.scram-sha-256.sasl.jaas.config": scram,
        "listener.name.login.scram-sha-512.sasl.jaas.config": scram,
        "listener.name.bare.sasl.enabled.mechanisms": "PLAIN",
        "listener.name.bare.plain.sasl.jaas.config": plain,
        "listener.name.far.sasl.enabled.mechanisms": "PLAIN",
        "listener.name.far.plain.sasl.jaas.config": plain,
        "listener.name.oidc.sasl.enabled.mechanisms": "OAUTHBEARER",
        "listener.name.oidc.oauthbearer.sasl.jaas.config": bearer,
        "listener.name.iam.sasl.enabled.mechanisms": "OAUTHBEARER",
        "listener.name.iam.oauthbearer.sasl.jaas.config": bearer,
        "listener.name.iam.oauthbearer.sasl.server.callback.handler.class": "SignedUrlValidator",
        # With any limit here, a session also ends when its token expires.
        "connections.max.reauth.ms": 3_600_000,
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:root;User:CN=client",
    }
    with SecuredCluster(1, properties, listeners=LISTENERS) as cluster:
        admin = AdminClient({"bootstrap.servers": cluster.bootstrap})
        for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
            info = ScramCredentialInfo(mechanism, 4096)
            change = UserScramCredentialUpsertion("root", info, PASSWORD.encode())
            admin.alter_user_scram_credentials([change])["root"].result()
        del admin
        yield cluster


def login(sasl, user="root", password=PASSWORD, **more):
    return {"sasl": sasl, "sasl_user": user, "sasl_password": password, **more}


def grant(cluster, *rules):
    """Allow the user `app` operations on resources. A name that ends in * is a prefix."""
    bindings = [
        AclBinding(
            kind,
            name.removesuffix("*"),
            "PREFIXED" if name.endswith("*") else "LITERAL",
            "User:app",
            "*",
            operation,
            "ALLOW",
        )
        for kind, name, operations in rules
        for operation in operations.split()
    ]
    admin = AdminClient({"bootstrap.servers": cluster.bootstrap})
    for future in admin.create_acls(bindings).values():
        future.result()
    last = AclBindingFilter(*[getattr(bindings[-1], field) for field in ACL_FIELDS])
    until(lambda: admin.describe_acls(last).result())


ACL_FIELDS = [
    "restype",
    "name",
    "resource_pattern_type",
    "principal",
    "host",
    "operation",
    "permission_type",
]


def documented_acls(app, output, *sources):
    return [
        *[("TOPIC", source, "READ") for source in sources],
        ("TOPIC", output, "WRITE DESCRIBE_CONFIGS"),
        ("TOPIC", f"{app}-*", "CREATE READ WRITE ALTER DELETE DESCRIBE_CONFIGS"),
        ("GROUP", app, "READ"),
        ("TRANSACTIONAL_ID", f"{app}-*", "WRITE"),
    ]


def login_options(secured, pem):
    """The flags with which a command logs in as the user `app`."""
    return [
        *("--bootstrap", secured.address("LOGIN"), "--tls-ca", pem["ca.crt"]),
        *("--sasl", "plain", "--sasl-user", "app", "--sasl-password-file", pem["password"]),
    ]
