"""Converting old formats with LibreOffice, where it is installed."""

from pathlib import Path
from tempfile import TemporaryDirectory

from istok.config.errors import ReadError
from istok.rag.readers.formats import read_file
from istok.rag.readers.programs import find_libreoffice, run_program
from istok.rag.readers.reading import Reading


def read_converted(data: bytes, ending: str, target: str) -> Reading:
    program = find_libreoffice()
    if not program:
        raise ReadError(f"reading .{ending} needs LibreOffice: install it, or save the file as .{target}")
    with TemporaryDirectory(prefix="istok-") as scratch:
        source = Path(scratch, f"file.{ending}")
        source.write_bytes(data)
        # With the user's own profile, an open LibreOffice window would take the job and ignore it.
        profile = f"-env:UserInstallation={Path(scratch, 'profile').as_uri()}"
        run_program(
            [program, profile, "--headless", "--convert-to", target, "--outdir", scratch, str(source)]
        )
        result = source.with_suffix(f".{target}")
        if not result.exists():
            raise ReadError(f"LibreOffice could not convert it: the file is damaged, or is no .{ending} file")
        return read_file(result.name, result.read_bytes())
