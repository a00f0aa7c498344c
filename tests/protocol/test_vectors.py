"""The vectors in docs/reference/protocol.md are what this implementation produces."""

import hashlib
import re
import tomllib
from pathlib import Path

import msgpack
from nacl.signing import VerifyKey

from echo_node.protocol import relaying, wire
from echo_node.protocol.addresses import Address
from echo_node.protocol.cards import sign_card
from echo_node.protocol.keys import peer_id
from echo_node.protocol.payloads import Embedding, Scope
from echo_node.protocol.reconcile import fingerprint, sync_key
from echo_node.protocol.tickets import Ticket, TicketRelay, secret_hash
from tests.support.authors import Author

SPEC = Path(__file__).parents[2] / "docs/reference/protocol.md"


def documented():
    return documented_blocks()[0]


def documented_blocks():
    """The mesh's vectors, and those of collections."""
    return list(map(tomllib.loads, re.findall(r"```toml\n(.*?)```", SPEC.read_text(), re.DOTALL)))


def produced():
    ada, bo, here = Author("ada"), Author("bo"), Address("10.0.0.5", 7437)
    scoped = {"scope": Scope("shop", ("id:shop",)), "embedding": Embedding("m", b"\0\x3c\0\0")}
    records = {
        "found": ada.found(),
        "admit": ada.admit(bo),
        "tip": bo.tip("Pin  the toolchain.", tags=("ci",)),
        "scoped_tip": bo.tip("Run make.", **scoped),
        "retract": bo.retract("Pin the toolchain."),
        "revoke": ada.revoke(bo, revision=1),
    }
    keys = {name: sync_key(r.lane, r.sequence, r.id) for name, r in records.items()}
    relay = TicketRelay(bo.key, (Address("vm.example.org", 7437),))
    ticket_pass, nobody = relaying.pass_for(secret_hash(bytes(16))), frozenset()
    passes = frozenset([relaying.pass_digest(ticket_pass)])
    report = relaying.Report("192.0.2.1", True, frozenset([bo.key]), nobody, passes)
    vectors = {
        "ada_key": ada.key.hex(),
        "ada_peer_id": peer_id(ada.key),
        "bo_key": bo.key.hex(),
        "tip_id": records["tip"].subject.tip.hex(),
        "scoped_tip_id": records["scoped_tip"].subject.tip.hex(),
        "fingerprint_of_none": fingerprint([]).hex(),
        "fingerprint_of_all": fingerprint(list(keys.values())).hex(),
        "card": sign_card(ada.identity, 1, "ada", [here]).signed.hex(),
        "ticket": Ticket(ada.mesh, ada.key, (here,), bytes(16)).encode(),
        "ticket_with_relay": Ticket(ada.mesh, ada.key, (here,), bytes(16), (relay,)).encode(),
        "pass": ticket_pass.hex(),
        "report": wire.pack(report.fields()).hex(),
        "circuit_data": relaying.data_frame(b"hi").hex(),
        "circuit_acknowledgement": relaying.acknowledgement_frame(4096).hex(),
    }
    for name, record in records.items():
        parts = record.envelope._asdict() | {"sync_key": keys[name]}
        vectors[name] = {part: raw.hex() for part, raw in parts.items()}
    return vectors


def test_the_documented_vectors_are_produced():
    assert documented() == produced()


def test_the_vectors_follow_from_the_text_of_the_specification():
    vectors = documented()
    tip = {part: bytes.fromhex(digits) for part, digits in vectors["tip"].items()}
    signed = b"echo-node/record/1\0" + tip["header"]
    VerifyKey(bytes.fromhex(vectors["bo_key"])).verify(signed, tip["signature"])
    assert tip["sync_key"] == b"\x01\xff\xff\xff\xff" + hashlib.sha256(signed).digest()
    assert (
        vectors["tip_id"] == hashlib.sha256(b"echo-node/tip/1\0\0\0Pin the toolchain.").hexdigest()
    )
    ids = [int(v["sync_key"][10:], 16) for v in vectors.values() if isinstance(v, dict)]
    digest = hashlib.sha256((sum(ids) % 2**256).to_bytes(32) + len(ids).to_bytes(8))
    assert vectors["fingerprint_of_all"] == digest.hexdigest()[:32]
    ticket_pass = hashlib.sha256(b"echo-node/pass/1\0" + hashlib.sha256(bytes(16)).digest())
    assert vectors["pass"] == ticket_pass.hexdigest()
    report = msgpack.unpackb(bytes.fromhex(vectors["report"]))
    assert report["passes"] == [hashlib.sha256(ticket_pass.digest()).digest()]
