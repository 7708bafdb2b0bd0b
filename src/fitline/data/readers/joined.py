"""Several files as one table; their columns match by name."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from fitline.data.options import ReadOptions, option
from fitline.data.store import Cells, Part, Spelling, Store
from fitline.data.variable import Variable, folded
from fitline.errors import FitlineError, listing, quoted

_MOST_NOTES = 30


@dataclass(frozen=True)
class _RenamedPart:
    part: Part
    own: Mapping[str, str]

    def read(self, names: Sequence[str], numeric: Collection[str] = (), decimal: str = ".") -> Cells:
        cells = self.part.read(
            [self.own[name] for name in names], {self.own[name] for name in numeric}, decimal
        )
        return replace(cells, columns={name: cells.columns[self.own[name]] for name in names})


class JoinedStore(Store):
    can_change = True
    worth_caching = False

    def __init__(self, stores: Sequence[Store], options: ReadOptions) -> None:
        self.stores, first = stores, stores[0]
        self.title = f"{first.title} and the files with it"
        self.names = first.names
        self.row_names = first.row_names
        self.doubts, self.is_copy = first.doubts, any(store.is_copy for store in stores)
        notes = list(dict.fromkeys(note for store in stores for note in store.notes))
        if len(notes) > _MOST_NOTES:
            notes[_MOST_NOTES:] = [f"The files have {len(notes) - _MOST_NOTES:,} more such notes."]
        self.notes = [f"Read {len(stores):,} files as one table.", *notes]
        hints = {
            store.spelling.decimal_hint: store.title for store in stores if store.spelling.decimal_hint != ""
        }
        if "." in hints and len(hints) > 1 and options.decimal is None:
            raise FitlineError(
                f"{listing(hints.values())} seem to differ in their decimal mark. Save them alike, "
                f"or name the mark with {option('decimal', '.')}."
            )
        hint = next(iter(hints)) if len(hints) == 1 else None if hints else ""
        self.spelling = Spelling(
            first.spelling.typed, hint, any(store.spelling.letter_flags for store in stores)
        )

    def _own(self, store: Store, name: str) -> str:
        matches = (
            [name]
            if name in store.names
            else [other for other in store.names if folded(other) == folded(name)]
        )
        if len(matches) != 1:
            raise FitlineError(
                f"{store.title} has no column {quoted(name)}, which {self.stores[0].title} has."
            )
        return matches[0]

    def parts(self, names: Sequence[str]) -> Iterator[Part]:
        for store in self.stores:
            renamed = {name: self._own(store, name) for name in names}
            yield from (_RenamedPart(part, renamed) for part in store.parts(list(renamed.values())))

    def known(self, name: str) -> Variable | None:
        found = [store.known(self._own(store, name)) for store in self.stores]
        kinds = [variable and (variable.kind, variable.value_labels) for variable in found]
        for store, kind in zip(self.stores, kinds, strict=True):
            if kind != kinds[0]:
                raise FitlineError(
                    f"Column {quoted(name)} is stored differently in {self.stores[0].title} and "
                    f"{store.title}. "
                    "Save it with one type, even where it is empty."
                )
        if found[0] is None:
            return None
        order = dict.fromkeys(level for variable in found if variable for level in variable.order)
        fullest = max(filter(None, found), key=lambda variable: len(variable.order))
        return replace(fullest, order=tuple(dict.fromkeys([*fullest.order, *order])))
