"""Exports as dictionaries of files."""

import io
import zipfile

from labapp.exports.checking import verify_export
from labapp.exports.writing import write_export
from labapp.lifecycle.deleting import delete_run
from labapp.workers.housekeeping.purging import clear_blobs


def exported(run):
    file = io.BytesIO()
    write_export(run, file)
    with zipfile.ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rezip(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return path


def check_here(run, files, folder):
    """In this installation once the run is gone from it, which is quicker than a new one."""
    delete_run(run.id)
    clear_blobs()
    return verify_export(rezip(folder / "evidence.zip", files))
