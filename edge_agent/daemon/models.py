"""The models that the config names, loaded once however many machines share them."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from weakref import WeakValueDictionary

import msgspec

from edge_agent.errors import StethosError
from edge_agent.model.bundle import GRAPH, MANIFEST, Model

Stamp = tuple[tuple[int, int, int], ...]
# A model, or why it does not load.
Loaded = Model | StethosError


class Models:
    """It reads the disk, and belongs to one thread at a time."""

    def __init__(self) -> None:
        self._stamps: dict[Path, Stamp] = {}
        self._by_path: WeakValueDictionary[tuple[Path, Stamp], Model] = WeakValueDictionary()
        self._by_content: WeakValueDictionary[bytes, Model] = WeakValueDictionary()

    def load(self, path: Path) -> Model:
        """The same object for as long as the model is the same."""
        self._stamps[path] = stamp = _stamp(path)
        if (model := self._by_path.get((path, stamp))) is None:
            model = Model.load(path)
            model = self._by_content.setdefault(msgspec.json.encode(model.manifest), model)
            self._by_path[path, stamp] = model
        return model

    def changed(self, paths: Iterable[Path]) -> list[Path]:
        """Those whose files differ from when `load` last tried them."""
        return [path for path in paths if _stamp(path) != self._stamps.get(path)]


def load_or_explain(path: Path, load: Callable[[Path], Model] = Model.load) -> Loaded:
    try:
        return load(path)
    except StethosError as error:
        return StethosError(error.cause, error.repair)  # without the traceback, which holds the files
    except OSError as error:
        return StethosError(f"{path} cannot be read: {error.strerror}", "Check its mount and its permissions")


def _stamp(path: Path) -> Stamp:
    with suppress(OSError):
        files = [(path / name).stat() for name in (MANIFEST, GRAPH)]
        return tuple((each.st_ino, each.st_size, each.st_ctime_ns) for each in files)
    return ()
