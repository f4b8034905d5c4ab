"""The bundle: everything that training produced, in one file.

It is a ZIP archive of `manifest.json` and NumPy `.npy` arrays, with no pickle. The archive's comment,
the last 64 bytes of the file, is the SHA-256 of the bytes before it. Its first eight digits name the model.
"""

import hashlib
import io
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import msgspec
import numpy as np

from oddflow.data.arrays import Floats
from oddflow.data.batch import Batch
from oddflow.data.errors import OddflowError, RecordError
from oddflow.data.files import write_atomically
from oddflow.data.kdd import schema_for
from oddflow.data.records import record_type
from oddflow.data.schema import ORIGIN_OF, Schema, Source
from oddflow.model.detectors import DETECTORS, Detector
from oddflow.model.encoding import Encoder
from oddflow.model.normaliser import Baseline

FORMAT = 2  # format 1 had no schema; its source implies one
_DIGEST_LENGTH = 64

Regime = Literal["labelled", "normal-only", "unlabelled"]

_TRAINED_ON = {"kdd": "KDD records (such as NSL-KDD)", "flows": "a sensor's logs", "table": "a table"}
_TRAIN_WITH = {"kdd": "records.csv", "flows": "conn.log", "table": "flows.csv --table"}


class Provenance(msgspec.Struct):
    oddflow: str
    source: Source
    regime: Regime
    files: dict[str, str]  # name to SHA-256
    rows: dict[str, int]
    attack_types: list[str]
    features: list[str]
    options: dict[str, Any]


class Fitted(NamedTuple):
    detector: Detector
    calibration: Floats  # its sorted scores on held-out normal rows
    baseline: Baseline


class _Manifest(msgspec.Struct):
    format: int
    provenance: Provenance
    detectors: list[str]
    vocabularies: list[list[str]]
    attack_families: list[str | None]
    schema: Schema | None = None


@dataclass
class Bundle:
    provenance: Provenance
    encoder: Encoder
    attack_centres: Floats
    attack_families: list[str | None]  # one for each attack centre
    detectors: dict[str, Fitted]

    def __post_init__(self) -> None:
        fitted = self.detectors.values()
        widths = {self.attack_centres.shape[-1], *(each.detector.prototypes.shape[-1] for each in fitted)}
        numbers = {each.baseline.moments.shape[-1] for each in fitted}
        if widths != {self.encoder.width} or numbers != {self.encoder.numbers}:
            raise ValueError("its schema does not fit its detectors")

    @cached_property
    def schema(self) -> Schema:
        return self.encoder.schema

    @cached_property
    def content(self) -> bytes:
        vocabularies = [list(known) for known in self.encoder.vocabularies]
        manifest = _Manifest(
            FORMAT, self.provenance, list(self.detectors), vocabularies, self.attack_families, self.schema
        )
        arrays: dict[str, Any] = {
            "weights": self.encoder.weights,
            "observed": self.encoder.observed,
            "attack_centres": self.attack_centres,
        }
        for name, (detector, calibration, baseline) in self.detectors.items():
            arrays |= {f"{name}/model/{field}": array for field, array in detector.arrays().items()}
            arrays |= {f"{name}/calibration": calibration, f"{name}/moments": baseline.moments}
            arrays[f"{name}/quotas"] = baseline.quotas
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            with archive.open("manifest.json", "w") as entry:
                entry.write(msgspec.json.format(msgspec.json.encode(manifest)))
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w") as entry:
                    np.save(entry, array, allow_pickle=False)
            archive.comment = bytes(_DIGEST_LENGTH)
        body = buffer.getvalue()[:-_DIGEST_LENGTH]
        return body + hashlib.sha256(body).hexdigest().encode()

    @cached_property
    def id(self) -> str:
        return self.content[-_DIGEST_LENGTH:][:8].decode()

    @staticmethod
    def id_of(path: Path) -> str:
        """The id that a bundle file claims, without reading all of it."""
        with path.open("rb") as file:
            file.seek(-_DIGEST_LENGTH, io.SEEK_END)
            return file.read(8).decode()

    @property
    def first_detector(self) -> str:
        """The one that decides when none is named."""
        return next(iter(self.detectors))

    def save(self, path: Path) -> None:
        write_atomically(path, self.content)

    def save_keeping_earlier(self, path: Path) -> Path | None:
        """What `path` held stays beside it, with its id in its name."""
        earlier, kept = path.read_bytes() if path.is_file() else b"", None
        if earlier and earlier != self.content:
            name = hashlib.sha256(earlier[:-_DIGEST_LENGTH]).hexdigest()[:8]
            kept = path.with_name(f"{path.stem}.{name}{path.suffix}")
            write_atomically(kept, earlier, path.stat().st_mode & 0o777)
        self.save(path)
        return kept

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            content = path.read_bytes()
        except OSError as error:
            raise OddflowError(f"cannot read the bundle {path}: {error.strerror}") from None
        return cls.from_bytes(content, str(path))

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_bytes, (self.content,)

    @classmethod
    def from_bytes(cls, content: bytes, path: str = "the bundle") -> Self:
        if hashlib.sha256(content[:-_DIGEST_LENGTH]).hexdigest().encode() != content[-_DIGEST_LENGTH:]:
            raise OddflowError(f"{path} is damaged or not an oddflow bundle: its checksum does not match")
        try:
            bundle = cls._unpack(content, path)
        except (KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
            raise OddflowError(f"{path} is not a valid oddflow bundle: {error}") from None
        bundle.content = content
        return bundle

    @classmethod
    def _unpack(cls, content: bytes, path: str) -> Self:
        with np.load(io.BytesIO(content), allow_pickle=False) as entries:
            fields = msgspec.json.decode(entries["manifest.json"])
            if fields["format"] > FORMAT:
                raise OddflowError(
                    f"{path} has bundle format {fields['format']}, newer than this oddflow reads ({FORMAT}); "
                    "upgrade oddflow"
                )
            manifest = msgspec.convert(fields, _Manifest)
            if manifest.format == 1:  # there, `default` decided wherever it was listed
                manifest.detectors.sort(key=lambda name: name != "default")
            detectors = {}
            for name in manifest.detectors:
                prefix = f"{name}/model/"
                arrays = {key.removeprefix(prefix): entries[key] for key in entries if key.startswith(prefix)}
                baseline = Baseline(entries[f"{name}/moments"], entries[f"{name}/quotas"])
                detectors[name] = Fitted(DETECTORS[name](**arrays), entries[f"{name}/calibration"], baseline)
            schema = manifest.schema or schema_for(manifest.provenance.source)
            schema = record_type(schema).schema  # equal schemas are one object, which is quick to look up
            encoder = Encoder(schema, entries["weights"], manifest.vocabularies, entries["observed"])
            return cls(
                manifest.provenance, encoder, entries["attack_centres"], manifest.attack_families, detectors
            )

    def accepts(self, source: Source) -> bool:
        return self.schema.accepts(source)

    def check(self, batch: Batch) -> None:
        """Raises unless this model can judge every record of the batch."""
        self.check_sources(batch.sources)
        if not self.schema.has_columns_of(batch.schema):
            raise RecordError("the records do not have the features that this model was trained on")

    def check_sources(self, sources: Iterable[Source]) -> None:
        for source in set(sources):
            if not self.accepts(source):
                raise self.wrong_source(source)

    def wrong_source(self, source: Source) -> RecordError:
        return RecordError(
            f"a model trained on {_TRAINED_ON[self.schema.origin]} gives meaningless verdicts on {source} "
            f"records. Train on this traffic with `oddflow train {_TRAIN_WITH[ORIGIN_OF[source]]} "
            "--out site.bundle`, then pass `--model site.bundle`",
            "source",
        )
