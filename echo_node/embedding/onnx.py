"""The default back end: all-MiniLM-L6-v2 on ONNX Runtime, in the process that loads it."""

from __future__ import annotations

import hashlib
import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from echo_node.base.errors import EchoError
from echo_node.embedding import QUIET_ENVIRONMENT
from echo_node.embedding.causes import innermost, presentable

if TYPE_CHECKING:  # A worker that loads this has no use for FAISS.
    from echo_node.storage.vectors import Vector

logger = logging.getLogger(__name__)

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
MODEL, TOKENIZER = "onnx/model.onnx", "tokenizer.json"
SHA256 = {
    MODEL: "759c3cd2b7fe7e93933ad23c4c9181b7396442a2ed746ec7c1d46192c469c46e",
    TOKENIZER: "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
}
DIMENSIONS = 384
MAX_TOKENS = 256


class Onnx:
    def __init__(self, folder: Path | None) -> None:
        self._folder = folder

    def load(self) -> None:
        self.open(*self.files())

    def files(self) -> tuple[Path, Path]:
        """Return the model and its tokenizer, verified, and downloaded if need be."""
        os.environ.update(QUIET_ENVIRONMENT)
        find = self._from_folder if self._folder else _from_hub
        return find(MODEL), find(TOKENIZER)

    def open(self, model: Path, tokenizer: Path) -> None:
        os.environ.update(QUIET_ENVIRONMENT)
        import onnxruntime
        from tokenizers import Tokenizer

        self._tokenizer = Tokenizer.from_file(str(tokenizer))
        self._tokenizer.no_padding()  # The file pads and cuts at 128; the model was made for 256.
        self._tokenizer.enable_truncation(MAX_TOKENS)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # A thread per text scales better, and none busy-waits.
        options.enable_cpu_mem_arena = False
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    def _from_folder(self, name: str) -> Path:
        assert self._folder
        for path in (self._folder / name, self._folder / Path(name).name):
            if _is_genuine(path, name):
                return path
        raise EchoError(f"{self._folder} does not hold {name} of {REPOSITORY}, or it is damaged")

    def embed(self, texts: Sequence[str]) -> list[Vector]:
        return [self._embed(text) for text in texts]  # On a CPU, padding costs more than it saves.

    def _embed(self, text: str) -> Vector:
        ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        inputs = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        mean = self._session.run(None, inputs)[0][0].mean(axis=0)
        return np.asarray(mean / np.linalg.norm(mean), np.float32)

    def close(self) -> None:
        """There is nothing to close: the session holds only memory."""


def is_cached() -> bool:
    from huggingface_hub import try_to_load_from_cache

    found = (try_to_load_from_cache(REPOSITORY, name, revision=REVISION) for name in SHA256)
    return all(isinstance(path, str) for path in found)


def _from_hub(name: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(REPOSITORY, name, revision=REVISION)
    if isinstance(cached, str) and _is_genuine(Path(cached), name):
        return Path(cached)
    logger.info("Downloading %s of %s from Hugging Face", name, REPOSITORY)
    try:
        path = hf_hub_download(
            REPOSITORY, name, revision=REVISION, token=False, force_download=bool(cached)
        )
    except Exception as error:
        cause = presentable(innermost(error))
        raise EchoError(f"{name} could not be downloaded from Hugging Face: {cause}") from error
    if not _is_genuine(Path(path), name):
        raise EchoError(f"the download of {name} has the wrong checksum")
    return Path(path)


def _is_genuine(path: Path, name: str) -> bool:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == SHA256[name]
    except OSError:
        return False
