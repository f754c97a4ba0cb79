"""The error for a feature whose library has dropped a private name that it cannot do without."""

from typing import NamedTuple


class Library(NamedTuple):
    package: str
    installed: str
    oldest: str  # of the versions that are tested
    newest: str

    def lacks(self, name: str, feature: str, way_out: str = "") -> ImportError:
        install = f'install one of those with pip install "{self.package}<={self.newest}"'
        if way_out:
            install += f", or {way_out}"
        return ImportError(
            f"{feature} needs {name}, which {self.package} {self.installed} does not have. This "
            f"version of ewa_frames is tested with {self.package} {self.oldest} to {self.newest}. "
            f"Upgrade ewa_frames, or {install}"
        )
