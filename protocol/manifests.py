"""A pack's signed manifest, and the head of the file that carries it."""

import re
from dataclasses import asdict, dataclass, field
from typing import Annotated, Self

from echo_node.protocol import keys, wire
from echo_node.protocol.limits import MAX_MODEL_BYTES, MAX_SCOPE_ID_BYTES, MAX_SCOPE_IDS
from echo_node.protocol.structs import Id, Limit, Struct, read
from echo_node.protocol.wire import Fault, ProtocolError

FORMAT = 1
MAGIC = b"COGX"
PREFIX_BYTES = 10  # The magic, the format in two bytes, and the signed manifest's length in four.
MANIFEST_DOMAIN = b"echo-node/pack/1\0"

MAX_SIGNED_BYTES = 46 * 1024
MAX_CHUNKS = 1024
MIN_CHUNK_BYTES = 1024 * 1024
MAX_CHUNK_BYTES = 4 * MIN_CHUNK_BYTES
MAX_UNPACKED_BYTES = 16 * 1024**3
MAX_INFLATION = 100  # Beyond the first 64 MiB.
MAX_PROVIDED = 48
MAX_WORDS_BYTES = 128
MAX_PACKAGE_BYTES = 256
MAX_DESCRIPTION_BYTES = 1024

NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")

RepositoryId = Annotated[str, Limit("a repository id", MAX_SCOPE_ID_BYTES)]
Provided = Annotated[str, Limit("a provided name", MAX_WORDS_BYTES)]


@dataclass(frozen=True, slots=True)
class Proof(Struct):
    """The work that went into a pack. `pack verify` counts it again."""

    files: int
    symbols: int
    vectors: int
    receipts: int
    passed: int
    partial: int
    fidelity: int  # The receipts' mean, in thousandths.


@dataclass(frozen=True, slots=True)
class Origin(Struct):
    """The released package that a pack was mapped from."""

    ecosystem: Annotated[str, Limit("the ecosystem", MAX_WORDS_BYTES)]
    package: Annotated[str, Limit("the package", MAX_PACKAGE_BYTES)]
    facts: Id  # Of the pack's index. Two packs that share it say the same of the same files.


@dataclass(frozen=True, slots=True)
class Manifest(Struct):
    name: Annotated[str, Limit("the name", MAX_WORDS_BYTES)]
    version: Annotated[str, Limit("the version", MAX_WORDS_BYTES)]
    signer: Id
    root: Id
    scheme: int
    proof: Proof
    time_ms: int
    size: int = 0  # Of the body, as it is stored and unpacked.
    unpacked: Annotated[int, Limit("the unpacked size", MAX_UNPACKED_BYTES)] = 0
    chunk_size: Annotated[int, Limit("the chunk size", MAX_CHUNK_BYTES)] = MIN_CHUNK_BYTES
    chunks: Annotated[tuple[Id, ...], Limit("chunks", MAX_CHUNKS)] = ()
    repository: Annotated[tuple[RepositoryId, ...], Limit("repository ids", MAX_SCOPE_IDS)] = ()
    provides: Annotated[tuple[Provided, ...], Limit("provided names", MAX_PROVIDED)] = ()
    commit: Annotated[str | None, Limit("the commit", MAX_WORDS_BYTES)] = None
    dirty: bool = False
    source: bool = True
    overlay: Annotated[str | None, Limit("the overlay", MAX_WORDS_BYTES)] = None
    licence: Annotated[str | None, Limit("the licence", MAX_WORDS_BYTES)] = None
    model: Annotated[str | None, Limit("the model", MAX_MODEL_BYTES)] = None
    description: Annotated[str | None, Limit("the description", MAX_DESCRIPTION_BYTES)] = None
    # By suffix, with "" for any other. Where it is empty, `scheme` holds for all files.
    schemes: dict[str, int] = field(default_factory=dict, hash=False)
    release: Origin | None = None
    signed: bytes = field(default=b"", compare=False)  # As it came, so unknown fields survive.

    @property
    def head(self) -> bytes:
        """The bytes of the pack's file that come before its body."""
        return MAGIC + FORMAT.to_bytes(2) + len(self.signed).to_bytes(4) + self.signed

    def chunk_length(self, index: int) -> int:
        return min(self.chunk_size, self.size - index * self.chunk_size)

    def sign(self, identity: keys.Identity) -> Self:
        values = asdict(self)
        del values["signed"]
        for optional in ("schemes", "release"):
            if not values[optional]:
                del values[optional]
        return self.parse(identity.sign_map(MANIFEST_DOMAIN, {"v": FORMAT, **values}))

    @classmethod
    def parse(cls, signed: bytes) -> Self:
        """Decode a manifest and check its signature, but not whether the signer is trusted."""
        values = keys.verify_map(signed, MANIFEST_DOMAIN, MAX_SIGNED_BYTES, "signer")
        if wire.integer(values.get("v"), "v") != FORMAT:
            raise ProtocolError("the pack's format is not ours", Fault.NEWER_VERSION)
        schemes, release = _read_schemes(values.get("schemes")), _read_origin(values.get("release"))
        manifest = read(cls, values, schemes=schemes, release=release, signed=signed)
        manifest._check()
        return manifest

    def _check(self) -> None:
        if not all(NAME.fullmatch(name) for name in (self.name, self.overlay) if name is not None):
            raise ProtocolError("a name has letters, digits, `.`, `_` and `-` only, up to 64")
        if self.commit is not None and not _COMMIT.fullmatch(self.commit):
            raise ProtocolError("the commit is no Git hash")
        if self.chunk_size < MIN_CHUNK_BYTES:
            raise ProtocolError("the chunks are too small")
        if len(self.chunks) != -(-self.size // self.chunk_size):
            raise ProtocolError("the chunks do not add up to the size")
        if self.unpacked > 64 * 1024**2 + MAX_INFLATION * self.size:
            raise ProtocolError("it unpacks to far more than it is", Fault.OVERSIZED)


def _read_schemes(value: object) -> dict[str, int]:
    """Earlier releases accept any `schemes`, so no value may make a manifest invalid."""
    try:
        return {k: wire.integer(v, k) for k, v in wire.typed(value, dict, "schemes").items()}
    except ProtocolError:
        return {}


def _read_origin(value: object) -> Origin | None:
    """As with `schemes`, no value may make a manifest invalid."""
    try:
        return Origin.parse(value)
    except ProtocolError:
        return None


def signed_length(prefix: bytes) -> int:
    """How many bytes of manifest follow a file's first `PREFIX_BYTES`."""
    if int.from_bytes(prefix[4:6]) > FORMAT:
        raise ProtocolError("the pack's format is not ours", Fault.NEWER_VERSION)
    if len(prefix) < PREFIX_BYTES or int.from_bytes(prefix[4:6]) != FORMAT:
        raise ProtocolError("its first bytes are wrong")
    return wire.integer(int.from_bytes(prefix[6:]), "the manifest's length", MAX_SIGNED_BYTES)
