"""The `.cogx` file: a signed manifest, then one compressed stream of items in hashed chunks."""

import hashlib
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any, BinaryIO, cast

import msgpack
import zstandard

from echo_node.base.errors import EchoError
from echo_node.base.files import writing_durably
from echo_node.protocol import manifests
from echo_node.protocol.keys import Identity
from echo_node.protocol.manifests import MAX_CHUNK_BYTES, MAX_CHUNKS, MIN_CHUNK_BYTES, Manifest
from echo_node.protocol.wire import Fault, ProtocolError

MAX_ITEM_BYTES = 64 * 1024 * 1024
MAX_WINDOW_BYTES = 8 * 1024 * 1024
COMPRESSION_LEVEL = 6

Item = Sequence[Any]


class BadPack(EchoError):
    pass


def damaged(path: Path, how: object) -> BadPack:
    return BadPack(f"{path} is damaged or was altered: {how}. Get it again from its source.")


def write_pack(
    path: Path, manifest: Manifest, items: Iterable[Item], identity: Identity
) -> "PackFile":
    """Write a pack atomically, filling in what the manifest says of the body, and sign it."""
    with tempfile.TemporaryFile(dir=path.parent) as body:
        compressor = zstandard.ZstdCompressor(level=COMPRESSION_LEVEL)
        with compressor.stream_writer(body, closefd=False) as stream:
            unpacked = sum(stream.write(msgpack.packb(item)) for item in items)
        size = body.tell()
        chunk_size = max(MIN_CHUNK_BYTES, -(-size // MAX_CHUNKS))
        if chunk_size > MAX_CHUNK_BYTES:
            raise EchoError("A pack can be 4 GiB. Try `--no-source`.")
        body.seek(0)
        chunks = tuple(hashlib.sha256(c).digest() for c in iter(lambda: body.read(chunk_size), b""))
        described = replace(
            manifest, size=size, unpacked=unpacked, chunk_size=chunk_size, chunks=chunks
        )
        try:
            head = described.sign(identity).head
        except ProtocolError as error:
            raise EchoError(f"The pack cannot be made: {error}.") from None
        body.seek(0)
        with writing_durably(path, 0o644) as file:
            file.write(head)
            shutil.copyfileobj(body, file)
    return PackFile(path)


class PackFile:
    """A file whose manifest is sound and whose size is right."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            prefix = file.read(manifests.PREFIX_BYTES)
            if not prefix.startswith(manifests.MAGIC):
                raise BadPack(f"{path} is not a pack. `echo-node pack export` makes one.")
            try:
                self.manifest = Manifest.parse(file.read(manifests.signed_length(prefix)))
            except ProtocolError as error:
                if error.fault is Fault.NEWER_VERSION:
                    raise BadPack(f"{path} is in a newer format. Upgrade echo-node.") from None
                raise damaged(path, f"its manifest is unsound ({error})") from None
        self.size = len(self.manifest.head) + self.manifest.size
        if (actual := path.stat().st_size) != self.size:
            raise damaged(path, f"it has {actual:,} of {self.size:,} bytes")

    def _chunks(self, file: BinaryIO) -> Iterator[bytes]:
        file.seek(len(self.manifest.head))
        for index, expected in enumerate(self.manifest.chunks):
            chunk = file.read(self.manifest.chunk_size)
            if hashlib.sha256(chunk).digest() != expected:
                raise damaged(self.path, f"chunk {index} does not fit its hash")
            yield chunk

    def checked_hash(self) -> bytes:
        """Check each chunk, and return the hash of the whole file."""
        whole = hashlib.sha256(self.manifest.head)
        with self.path.open("rb") as file:
            for chunk in self._chunks(file):
                whole.update(chunk)
        return whole.digest()

    def items(self) -> Iterator[list[Any]]:
        """Yield the body's items. Each chunk is checked first, and the stated size is enforced."""
        unpacker, left = msgpack.Unpacker(max_buffer_size=MAX_ITEM_BYTES), self.manifest.unpacked
        decompressor = zstandard.ZstdDecompressor(max_window_size=MAX_WINDOW_BYTES)
        with self.path.open("rb") as file:
            chunks = self._chunks(file)
            checked = cast(BinaryIO, SimpleNamespace(read=lambda _size: next(chunks, b"")))
            try:
                stream = decompressor.stream_reader(checked, read_size=self.manifest.chunk_size)
                while piece := stream.read(MIN_CHUNK_BYTES):
                    if (left := left - len(piece)) < 0:
                        raise damaged(self.path, "it unpacks to more than it says")
                    unpacker.feed(piece)
                    for item in unpacker:
                        if not (isinstance(item, list) and item):
                            raise damaged(self.path, "an item is no list")
                        yield item
            except (zstandard.ZstdError, ValueError, msgpack.UnpackException) as error:
                raise damaged(self.path, f"its body cannot be read ({error!r})") from None
        if left or unpacker.tell() != self.manifest.unpacked:
            raise damaged(self.path, "its body ends early")
