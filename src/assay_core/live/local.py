"""Embeddings from an ONNX sentence model on this machine."""

import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from threading import Lock

from assay_core.live.extras import setup_error
from assay_core.model.errors import Unmeasured
from assay_core.model.finding import content_key
from assay_core.safety.files import source_hash

# The length at which sentence-transformers runs all-MiniLM-L6-v2.
_WINDOW_TOKENS = 256
_FOLDER_FIX = "give a Hugging Face name, or a folder with tokenizer.json and model.onnx or onnx/model.onnx"


class LocalEmbedder:
    """A mean-pooled model, by its Hugging Face name or in a folder. It is loaded on first use."""

    def __init__(self, model: str) -> None:
        self._source = model
        self._files = _in_folder(Path(model)) if Path(model).is_dir() else None
        if self._files is None and not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", model):
            raise setup_error(f"the embedding model `{model}` is no folder and no `owner/name`", _FOLDER_FIX)
        self._lock = Lock()
        self._loaded: _Model | Unmeasured | None = None

    @cached_property
    def name(self) -> str:
        # What a folder holds can change under the same path.
        return "local:" + (content_key(*map(source_hash, self._files)) if self._files else self._source)

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        return [self._model().embed(text) for text in texts]

    def _model(self) -> _Model:
        with self._lock:
            # A failure is kept, or every test would wait for the same download to fail.
            if self._loaded is None:
                try:
                    self._loaded = self._load()
                except Unmeasured as error:
                    self._loaded = error
            if isinstance(self._loaded, Unmeasured):
                raise self._loaded
            return self._loaded

    def _load(self) -> _Model:
        files = self._files or [_download(self._source, file) for file in ("tokenizer.json", "onnx/model.onnx")]
        try:
            return _Model(*files)
        # Neither library's errors share a narrower base class.
        except Exception as error:
            message = f"the embedding model `{self._source}` cannot be loaded: {error}"
            raise Unmeasured(message, code="E_PROVIDER_SETUP", fix=_FOLDER_FIX) from error


def _in_folder(folder: Path) -> list[str]:
    weights = folder / "model.onnx" if (folder / "model.onnx").is_file() else folder / "onnx" / "model.onnx"
    files = [folder / "tokenizer.json", weights]
    for file in files:
        if not file.is_file():
            raise setup_error(f"the embedding model's folder {folder} has no {file.name}", _FOLDER_FIX)
    return [str(file.resolve()) for file in files]


def _download(model: str, file: str) -> str:
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    # A copy on disk is used as it is, so that scores do not move when the hub's model does.
    if isinstance(cached := try_to_load_from_cache(model, file), str):
        return cached
    try:
        return str(hf_hub_download(model, file))
    except Exception as error:
        absent = isinstance(error, errors.RepositoryNotFoundError | errors.EntryNotFoundError)
        if absent and not isinstance(error, errors.LocalEntryNotFoundError):
            message = f"Hugging Face has no public {file} for the embedding model `{model}`"
            raise Unmeasured(message, code="E_PROVIDER_SETUP", fix=_FOLDER_FIX) from error
        raise Unmeasured(
            f"{file} of the embedding model `{model}` cannot be downloaded: {error}",
            code="E_NETWORK_ERROR",
            fix="check the network, or give `--embedding-model` a folder that holds the model",
        ) from error


class _Model:
    def __init__(self, tokenizer: str, weights: str) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        onnxruntime.disable_telemetry_events()
        self._tokenizer = Tokenizer.from_file(tokenizer).compile()
        self._session = onnxruntime.InferenceSession(weights, providers=["CPUExecutionProvider"])
        self._inputs = [entry.name for entry in self._session.get_inputs()]
        # Every window needs the marks that the tokenizer puts around a whole text.
        bare, marked = self._tokens("a"), self._tokens("a", marks=True)
        start = marked.index(bare[0])
        self._before, self._after = marked[:start], marked[start + len(bare) :]

    def _tokens(self, text: str, *, marks: bool = False) -> list[int]:
        # The model's tokenizer file asks to cut every text at 128 tokens.
        return list(self._tokenizer.encode(text, add_special_tokens=marks, padding=None, truncation=None).ids)

    def embed(self, text: str) -> list[float]:
        import numpy

        tokens = self._tokens(text.encode(errors="replace").decode())
        room = _WINDOW_TOKENS - len(self._before) - len(self._after)
        sums = []
        # Windows run one by one, without padding, so that no vector depends on the rest of its batch.
        for start in range(0, len(tokens) or 1, room):
            ids = numpy.array([self._before + tokens[start : start + room] + self._after], dtype=numpy.int64)
            feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
            states = self._session.run(None, {name: feed[name] for name in self._inputs})[0]
            sums.append(states.reshape(-1, states.shape[-1]).sum(axis=0, dtype=numpy.float64))
        total = numpy.sum(sums, axis=0)
        return [float(number) for number in total / numpy.linalg.norm(total)]
