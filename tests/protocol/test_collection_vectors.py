"""The vectors of collections in docs/reference/protocol.md."""

import base64
import hashlib
import io

import msgpack
from nacl import bindings
from nacl.public import SealedBox
from nacl.secret import SecretBox
from nacl.signing import SigningKey

from echo_node.protocol import wire
from echo_node.protocol.addresses import Address
from echo_node.protocol.collections import sealing
from echo_node.protocol.collections.bodies import Grant, Removal, Seal, TipItem, Work
from echo_node.protocol.collections.links import Link
from echo_node.protocol.payloads import Tip
from tests.protocol.test_vectors import documented_blocks
from tests.support.authors import Author
from tests.support.collections import Log

_, VECTORS = documented_blocks()


def produced(sealed_keys, sealed_file):
    """A sealed box and a stream are random, so those two are taken as they are given."""
    log, salt = Log("postgres", "Pin the toolchain."), bytes(16)
    key = sealing.item_key(log.identity, salt)
    content = sealing.seal_content(key, wire.pack(Tip("Run make.").fields()), bytes(24))
    log.append(TipItem(log.key, "somebody", content, Work(), "MIT", seal=Seal(salt, "20 EUR")))
    log.append(Grant(Author("bo").key, (2,), sealed_keys))
    log.append(Removal((1,)))
    link = Link(log.key, (Address("10.0.0.5", 7437),), urls=("https://example.org/tips",))
    vectors = {"key": log.key.hex(), "link": link.encode(), "item_key": key.hex()}
    vectors["sealed_file"] = sealed_file.hex()
    for name, entry in zip(
        ["about", "tip", "sealed", "grant", "removal"], log.entries, strict=True
    ):
        vectors[name] = {part: raw.hex() for part, raw in entry.envelope._asdict().items()}
        vectors[name]["id"] = entry.id.hex()
    return vectors


def payload(name):
    return msgpack.unpackb(bytes.fromhex(VECTORS[name]["payload"]))


def test_the_documented_vectors_are_produced_and_opened():
    keys, file = payload("grant")["keys"], bytes.fromhex(VECTORS["sealed_file"])
    assert produced(keys, file) == VECTORS
    (key,) = sealing.open_keys(Author("bo").identity, keys)
    assert list(sealing.open_file(key, io.BytesIO(file).read)) == [b"hi"]


def test_the_vectors_follow_from_the_text_of_the_specification():
    seed, previous = hashlib.sha256(b"postgres").digest(), bytes(32)
    for position, parts in enumerate(v for v in VECTORS.values() if isinstance(v, dict)):
        header, signature, raw, entry_id = map(bytes.fromhex, parts.values())
        SigningKey(seed).verify_key.verify(signed := b"echo-node/entry/1\0" + header, signature)
        fields = msgpack.unpackb(header)
        assert (fields["position"], fields["prev"]) == (position, previous)
        assert (fields["size"], fields["payload"]) == (len(raw), hashlib.sha256(raw).digest())
        assert entry_id == hashlib.sha256(signed).digest()
        previous = entry_id

    key = hashlib.blake2b(digest_size=32, key=seed, person=b"echo-node/item/1").digest()
    buyer = SigningKey(hashlib.sha256(b"bo").digest()).to_curve25519_private_key()
    assert SealedBox(buyer).decrypt(payload("grant")["keys"]) == key
    assert (
        msgpack.unpackb(SecretBox(key).decrypt(payload("sealed")["content"]))["text"] == "Run make."
    )

    file, state = (
        bytes.fromhex(VECTORS["sealed_file"]),
        bindings.crypto_secretstream_xchacha20poly1305_state(),
    )
    file_key = hashlib.blake2b(digest_size=32, key=key, person=b"echo-node/file/1").digest()
    bindings.crypto_secretstream_xchacha20poly1305_init_pull(state, file[:24], file_key)
    assert bindings.crypto_secretstream_xchacha20poly1305_pull(state, file[24:]) == (b"hi", 3)

    digits = VECTORS["link"].removeprefix("follow").upper()
    link = base64.b32decode(digits + "=" * (-len(digits) % 8))
    assert hashlib.sha256(link[:-4]).digest()[:4] == link[-4:]
    assert msgpack.unpackb(link[:-4])["key"].hex() == VECTORS["key"]
