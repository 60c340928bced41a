"""Samples from .npy, .npz and text files. Nothing is ever unpickled."""

import math
import os
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from replicakit.errors import InputError
from replicakit.files import reading
from replicakit.learning import memory
from replicakit.learning.table_text import LABEL_NAMES, read_table
from replicakit.numeric.protocols import Array
from replicakit.wording import shown, suggestion

_INPUT_NAMES = ("x", "inputs", "data", "features")
_BYTES_FOR_TEXT = 12  # in memory, for each byte of a text file


class Samples(NamedTuple):
    X: Array
    y: Array | None
    lines: list[int] | None = None  # of each row in a text file
    names: list[str] | None = None  # of the columns of X
    notes: Sequence[str] = ()


def _array(file: IO[bytes], label: str) -> Array:
    """The header is read first, so that a size that cannot fit is never allocated."""
    form = np.lib.format
    read = (
        form.read_array_header_1_0
        if form.read_magic(file) == (1, 0)
        else form.read_array_header_2_0
    )
    shape, _, dtype = read(file)
    if dtype.hasobject:
        raise InputError(
            f"{label} holds pickled objects, which are never loaded: save plain numbers"
        )
    memory.require_room(math.prod(shape) * dtype.itemsize, label, "store it as float32")
    file.seek(0)
    return form.read_array(file, allow_pickle=False)


def _archive(file: IO[bytes], label: str, key: str | None) -> Samples:
    with zipfile.ZipFile(file) as archive:
        names = [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]
        if not names:
            raise InputError(f"{label} holds no arrays: if it is a spreadsheet, save it as CSV")
        if key is not None and key not in names:
            raise InputError(f"{label} has no array {shown(key)}{suggestion(key, names)}")
        key = key or next((name for name in names if name.lower() in (*LABEL_NAMES, "arr_1")), None)
        rest = [name for name in names if name != key]
        inputs = [name for name in rest if name.lower() in _INPUT_NAMES] or rest
        if len(inputs) != 1:
            raise InputError(f"{label} must hold the arrays X and y, and holds {', '.join(names)}")

        def load(name: str) -> Array:
            with archive.open(f"{name}.npy") as member:
                return _array(member, f"{name} in {label}")

        return Samples(load(inputs[0]), None if key is None else load(key))


def _label_columns(
    names: list[str] | None, count: int, wanted: str | None, label: str
) -> list[int]:
    lower = [name.lower() for name in names or ()]
    if wanted is None:
        return [i for i, name in enumerate(lower) if name in LABEL_NAMES][:1]
    columns = []
    for each in map(str.strip, wanted.split(",")):
        if lower.count(each.lower()) == 1:
            columns.append(lower.index(each.lower()))
        elif each.isascii() and each.isdigit() and len(each) < 10 and 1 <= int(each) <= count:
            columns.append(int(each) - 1)
        else:
            hint = suggestion(each, names or ())
            raise InputError(f"{label} has no one column {shown(each)}, nor is that a file{hint}")
    return columns


def _read(path: Path, wanted: str | None) -> Samples:
    with reading(path) as file:
        magic, label = file.read(6), str(path)
        file.seek(0)
        try:
            if magic == np.lib.format.MAGIC_PREFIX:
                return Samples(_array(file, label), None)
            if magic[:4] == b"PK\x03\x04":
                return _archive(file, label, wanted)
        except InputError:
            raise
        except (EOFError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(f"{label} is damaged: {error}") from None
        if magic[:1] == b"\x80":
            raise InputError(f"{label} is a pickle, which is never loaded: save it with numpy.save")
        size = _BYTES_FOR_TEXT * os.fstat(file.fileno()).st_size
        memory.require_room(size, f"reading {label}", "save it as .npz")
        names, values, lines, notes = read_table(file.read(), label)
        return Samples(values, None, lines, names, notes)


def read_samples(
    path: Path, labels: str | None, outputs: int, inputs: int | None = None
) -> Samples:
    """`labels` is a file, an array's name or columns. By default they are named y, or come last.

    If the number of `inputs` is known, a table of just so many columns has no labels.
    """
    if labels is not None and os.path.isfile(labels):
        found, apart = _read(path, None), _read(Path(labels), None)
        return found._replace(y=apart.X if apart.y is None else apart.y, lines=apart.lines)
    found = _read(path, labels)
    if found.y is not None or found.X.ndim != 2:
        return found
    X, count = found.X, found.X.shape[1]
    columns = _label_columns(found.names, count, labels, str(path))
    if labels is None and (outputs > 1 or not columns):
        columns = [] if count == inputs else list(range(max(count - outputs, 0), count))
    if not columns:
        return found
    memory.require_room(X.nbytes, "the inputs apart from the labels", "save both in one .npz")
    names = found.names and [name for i, name in enumerate(found.names) if i not in columns]
    return found._replace(X=np.delete(X, columns, axis=1), y=X[:, columns], names=names)
