"""Identifying a file's format from its content, and unpacking compressed files."""

import gzip
import io
import re
import zipfile
import zlib
from pathlib import PurePosixPath
from typing import Literal

from em.data.reading import limits
from em.data.reading.grid import quote
from em.errors import DataError
from em.text import format_list

type FileFormat = Literal[
    "text", "workbook", "parquet", "spss", "stata", "sas", "xport", "fcs", "gzip", "zip"
]

CONVERSION_ADVICE = "Save the table as CSV, Excel, ODS or Parquet."
ARCHIVE_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError, ValueError)
TABLE_EXTENSIONS = (
    *("csv", "tsv", "txt", "dat", "tab", "xlsx", "xlsm", "xlsb", "xls", "ods", "parquet"),
    *("sav", "zsav", "dta", "sas7bdat", "xpt", "fcs"),
)
_SIGNATURES: dict[FileFormat, bytes] = {
    "workbook": rb"\xd0\xcf\x11\xe0",
    "zip": rb"PK\x03\x04",
    "gzip": rb"\x1f\x8b",
    "spss": rb"\$FL[23]",
    "stata": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01\x00",
    "sas": rb"\x00{12}\xc2\xea\x81\x60",
    "xport": rb"HEADER RECORD\*{7}LIB",
    "fcs": rb"FCS[23]\.\d {4}",
}
_UNSUPPORTED_TEXT_FORMATS = {
    "a web page": rb"(?i)\s*<(!doctype|html|table|meta)",
    "an XML file": rb"\s*<\?xml",
    "a JSON file": rb'\s*(\[\s*)?\{\s*"',
    "a PDF file": rb"%PDF",
    "an RTF document": rb"\{\\rtf",
}
_FORMATS_UNKNOWN_TO_PUREMAGIC = {
    "an Arrow or Feather file": rb"ARROW1|FEA1",
    "an R data file": rb"RD[XAB]\d\n|X\n\x00\x00\x00",
    "a MATLAB file": rb"MATLAB \d\.\d MAT-file",
    "a Python pickle": rb"\x80[\x02-\x05]",
}
_UNSUPPORTED_ZIP_FORMATS = {
    "word/document.xml": "a Word document",
    "ppt/presentation.xml": "a PowerPoint presentation",
    "Index/Document.iwa": "an Apple Numbers or Pages file",
}
_HEADER_BYTES = 4096
_MIN_MAGIC_CONFIDENCE = 0.3


def detect_format(data: bytes) -> FileFormat:
    """Return the format of a file's content. An xlsx or ods file is "workbook", not "zip"."""
    if data.startswith(b"PAR1") and data.endswith(b"PAR1"):
        return "parquet"
    for file_format, signature in _SIGNATURES.items():
        if re.match(signature, data):
            return "workbook" if file_format == "zip" and _is_zipped_workbook(data) else file_format
    return "text"


def reject_markup(text: bytes) -> None:
    """Raise DataError if the UTF-8 `text` is a known format that is not a delimited table."""
    _reject_signatures(text, _UNSUPPORTED_TEXT_FORMATS)


def reject_binary(data: bytes) -> None:
    """Raise DataError if `data` is a known binary format, naming the format."""
    header = data[:_HEADER_BYTES]
    is_unicode = header.startswith((b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff"))
    if is_unicode or not re.search(rb"[\x00-\x08]", header):
        return
    import puremagic

    _reject_signatures(header, _FORMATS_UNKNOWN_TO_PUREMAGIC | _UNSUPPORTED_TEXT_FORMATS)
    for match in puremagic.magic_string(header)[:1]:
        is_utf16_text = not any(header[1::2]) or not any(header[::2])
        if match.confidence >= _MIN_MAGIC_CONFIDENCE and not is_utf16_text:
            raise _build_format_error(f"in the format {quote(match.name)}")


def unpack_archive(data: bytes) -> tuple[bytes, list[str]]:
    """Return the one table in a gzip or zip file, and the notes. Other files are unchanged."""
    file_format = detect_format(data)
    notes: list[str] = []
    if file_format not in ("gzip", "zip"):
        return data, notes
    try:
        if file_format == "gzip":
            with gzip.open(io.BytesIO(data)) as stream:
                content = stream.read(limits.MAX_UNPACKED_BYTES + 1)
        else:
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                member = _select_member(archive)
                limits.check_unpacked_size(member.file_size)
                with archive.open(member) as member_stream:
                    content = member_stream.read(limits.MAX_UNPACKED_BYTES + 1)
                notes.append(f"Read {quote(member.filename)} from the zip archive.")
    except DataError:
        raise
    except ARCHIVE_ERRORS:
        raise DataError(
            "The file is not a workbook or an archive that can be opened. Unpack it, or open it "
            "in your spreadsheet program and save it again."
        ) from None
    limits.check_unpacked_size(len(content))
    if detect_format(content) in ("gzip", "zip"):
        raise DataError("The archive holds another archive. Unpack it and choose the table.")
    return content, notes


def _is_zipped_workbook(data: bytes) -> bool:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            return any(
                name.startswith("xl/") or name == "content.xml" for name in archive.namelist()
            )
    except ARCHIVE_ERRORS:
        return False


def _select_member(archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    for path, description in _UNSUPPORTED_ZIP_FORMATS.items():
        if path in archive.namelist():
            raise _build_format_error(description)
    members = {
        PurePosixPath(member.filename.lower()): member
        for member in archive.infolist()
        if not member.is_dir() and not re.search(r"(^|/)(\.|__MACOSX)", member.filename)
    }
    tables = [
        member
        for path, member in members.items()
        if path.suffix[1:] in TABLE_EXTENSIONS and not re.match("read_? ?me|licen[cs]e", path.name)
    ] or list(members.values())
    if len(tables) != 1:
        names = format_list(quote(member.filename) for member in tables) or "nothing"
        raise DataError(f"The zip archive holds {names}. Unpack it and choose one table.")
    if tables[0].flag_bits & 1:
        raise DataError("The zip archive has a password. Unpack it and choose the table.")
    return tables[0]


def _reject_signatures(data: bytes, signatures: dict[str, bytes]) -> None:
    for description, signature in signatures.items():
        if re.match(signature, data):
            raise _build_format_error(description)


def _build_format_error(description: str) -> DataError:
    return DataError(f"This is {description}, which cannot be read. {CONVERSION_ADVICE}")
