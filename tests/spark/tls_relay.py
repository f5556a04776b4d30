"""This module puts TLS before MinIO on loopback, since AWS's SDK for Java asks for a KMS key only over HTTPS."""

import ssl
import subprocess

from local.settings import HOST
from support.faults.proxy import FaultProxy

PASSWORD = "protects-nothing"


class TlsRelay(FaultProxy):
    """A relay has a new self-signed certificate, which a JVM trusts if it is given `java_options`."""

    def __init__(self, upstream_port, folder):
        key, certificate, trusted = (folder / name for name in ("key.pem", "certificate.pem", "trusted.p12"))
        make = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2", "-subj", f"/CN={HOST}"]
        make += ["-addext", f"subjectAltName=IP:{HOST}", "-keyout", key, "-out", certificate]
        trust = ["keytool", "-importcert", "-noprompt", "-file", certificate, "-keystore", trusted]
        for command in (make, [*trust, "-storepass", PASSWORD]):
            subprocess.run(command, check=True, capture_output=True)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key)
        super().__init__(upstream_port)
        self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.url = f"https://{HOST}:{self.port}"
        self.java_options = f"-Djavax.net.ssl.trustStore={trusted} -Djavax.net.ssl.trustStorePassword={PASSWORD}"
