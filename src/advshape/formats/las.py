"""LAS and LAZ surveys, which are Z up."""

from pathlib import Path

import laspy
import numpy as np

from advshape.errors import InputError
from advshape.formats.content import Content, check_size, check_whole, surplus

_LOW_NOISE = 7
_HIGH_NOISE = 18
"""Only from point format 6 on; before that the class is reserved."""
_CHUNK_BYTES = 1 << 24
_UNCHUNKED = b"\1\0"
"""The compressor of the oldest LAZ files, which have no table of chunks."""
_DAMAGED = "its compressed points are damaged or cut short."


def read(path: Path) -> Content:
    _check_record_count(path)
    try:
        return _read(path)
    except BaseException as error:
        if type(error).__name__ != "PanicException":  # lazrs raises it, but doesn't export it.
            raise
        raise InputError(_DAMAGED) from error


def _read(path: Path) -> Content:
    # The parallel decoder allocates whatever a chunk claims, and aborts the process if that fails.
    with laspy.open(path, read_evlrs=False, laz_backend=laspy.LazBackend.Lazrs) as reader:
        header = reader.header
        check_size(header.point_count)
        if header.are_points_compressed:
            _check_chunk_count(header, path)
        else:
            _check_length(header, path.stat().st_size)
        noise = [_LOW_NOISE, _HIGH_NOISE] if header.point_format.id >= 6 else [_LOW_NOISE]
        points = np.empty((header.point_count, 3))
        found = kept = 0
        for chunk in reader.chunk_iterator(_CHUNK_BYTES // header.point_format.size):
            # The specification counts a withheld point as deleted.
            is_real = (np.asarray(chunk.withheld) == 0) & ~np.isin(np.asarray(chunk.classification), noise)
            real = np.column_stack([chunk.x, chunk.y, chunk.z])[is_real]
            points[kept : kept + len(real)] = real
            found += len(chunk)
            kept += len(real)
    check_whole(found, header.point_count, "points")
    if found and not kept:
        raise InputError("all its points are marked as withheld or as noise.")
    return Content(points[:kept], up="z")


def _check_record_count(path: Path) -> None:
    """laspy trusts these two fields, and would read billions of empty records."""
    with path.open("rb") as file:
        start = file.read(104)
    if not start.startswith(b"LASF"):
        raise InputError("it doesn't start with 'LASF'.")
    points_start = int.from_bytes(start[96:100], "little")
    records = int.from_bytes(start[100:104], "little")
    check_whole(path.stat().st_size, points_start, "bytes of header")
    check_whole(points_start // 54, records, "variable-length records")


def _check_chunk_count(header: laspy.LasHeader, path: Path) -> None:
    """The decoder makes room for the table of chunks before it reads it."""
    if any(record.record_data.startswith(_UNCHUNKED) for record in header.vlrs.get("LasZipVlr")):
        return
    size = path.stat().st_size
    with path.open("rb") as file:
        file.seek(header.offset_to_point_data)
        table = int.from_bytes(file.read(8), "little", signed=True)
        if table <= header.offset_to_point_data:  # A writer that can't seek puts the table's place at the end.
            file.seek(size - 8)
            table = int.from_bytes(file.read(8), "little", signed=True)
        if not header.offset_to_point_data < table <= size - 8:
            raise InputError(_DAMAGED)
        file.seek(table + 4)
        if int.from_bytes(file.read(4), "little") > header.point_count + 1:
            raise InputError(_DAMAGED)


def _check_length(header: laspy.LasHeader, size: int) -> None:
    later_parts = (header.start_of_first_evlr, header.start_of_waveform_data_packet_record)
    end = min([size, *(start for start in later_parts if start > header.offset_to_point_data)])
    held = (end - header.offset_to_point_data) // header.point_format.size
    check_whole(held, header.point_count, "points")
    if held > header.point_count:
        raise surplus(header.point_count, "points")
