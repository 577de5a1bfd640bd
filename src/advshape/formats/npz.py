"""NPZ archives, whose arrays are measured before they are read. Nothing is ever unpickled."""

import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from advshape.errors import InputError
from advshape.formats.content import check_unpacked, check_whole


class Archive:
    def __init__(self, file: zipfile.ZipFile) -> None:
        self._file = file
        self._bytes_read = 0
        self.names = [name.removesuffix(".npy") for name in file.namelist() if name.endswith(".npy")]

    def shape(self, name: str) -> tuple[int, ...]:
        """From the array's header alone, which must agree with the array's size in the archive."""
        entry = self._file.getinfo(f"{name}.npy")
        with self._file.open(entry) as file:
            if np.lib.format.read_magic(file) == (1, 0):
                shape, _, dtype = np.lib.format.read_array_header_1_0(file)
            else:
                shape, _, dtype = np.lib.format.read_array_header_2_0(file)
            held = entry.file_size - file.tell()
        if dtype.hasobject:
            raise InputError(f"'{name}' holds Python objects, which are never unpickled. Save it as plain numbers.")
        declared = math.prod(shape) * dtype.itemsize
        check_whole(held, declared, f"bytes for '{name}', of shape {list(shape)},")
        return shape

    def read(self, name: str) -> NDArray[Any]:
        """All the arrays that are read share the limit on a file's size."""
        self.shape(name)
        self._bytes_read += self._file.getinfo(f"{name}.npy").file_size
        check_unpacked(self._bytes_read)
        with self._file.open(f"{name}.npy") as file:
            return np.lib.format.read_array(file, allow_pickle=False)


@contextmanager
def open_npz(path: Path) -> Iterator[Archive]:
    """Inside the block, a damaged archive raises an InputError, which doesn't name the file."""
    try:
        with zipfile.ZipFile(path) as file:
            yield Archive(file)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"can't read it: {(error.strerror or str(error)).lower()}.") from error
    except (ValueError, EOFError, RuntimeError, TokenError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"it is damaged, or not a .npz file ({error}).") from error
