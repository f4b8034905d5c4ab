"""A NATS operator, account and user, made for one test."""

import base64
import json
import os

import nkeys


def _pair(kind):
    return nkeys.from_seed(nkeys.encode_seed(os.urandom(32), kind))


def _token(signer, subject, claims):
    def encoded(content):
        return base64.urlsafe_b64encode(content).rstrip(b"=")

    header = {"typ": "JWT", "alg": "ed25519-nkey"}
    body = {"iss": signer.public_key.decode(), "sub": subject.public_key.decode(), "name": "test"}
    body["nats"] = {"version": 2, **claims}
    signed = b".".join(encoded(json.dumps(each).encode()) for each in (header, body))
    return (signed + b"." + encoded(signer.sign(signed))).decode()


def operator_mode(folder):
    """Returns a server's configuration file, and a credentials file that it accepts."""
    operator, user = _pair(nkeys.PREFIX_BYTE_OPERATOR), _pair(nkeys.PREFIX_BYTE_USER)
    system, account = (_pair(nkeys.PREFIX_BYTE_ACCOUNT) for _ in range(2))
    unlimited = dict.fromkeys(("subs", "data", "payload"), -1)
    storage = dict.fromkeys(("conn", "disk_storage", "streams", "consumer"), -1)
    accounts = {
        each.public_key.decode(): _token(operator, each, {"type": "account", "limits": limits})
        for each, limits in ((system, unlimited), (account, unlimited | storage))
    }
    settings = {
        "operator": _token(operator, operator, {"type": "operator"}),
        "system_account": system.public_key.decode(),
        "resolver": "MEMORY",
        "resolver_preload": accounts,
    }
    (folder / "nats.conf").write_text(json.dumps(settings, indent=1))
    (folder / "user.creds").write_text(
        f"-----BEGIN NATS USER JWT-----\n{_token(account, user, {'type': 'user', **unlimited})}\n"
        f"------END NATS USER JWT------\n\n-----BEGIN USER NKEY SEED-----\n{user.seed.decode()}\n"
        "------END USER NKEY SEED------\n"
    )
    return folder / "nats.conf", folder / "user.creds"
