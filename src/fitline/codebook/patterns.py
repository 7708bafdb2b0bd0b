"""Which columns are missing together."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from fitline.data.cells.levels import missing
from fitline.data.chunk import Chunk
from fitline.data.source import Source
from fitline.engine.fold import fold
from fitline.results.blocks import Record

MOST_PATTERNS, _MOST_KEPT = 10, 100_000


def _commonest(counts: Counter[bytes]) -> Counter[bytes]:
    return counts if len(counts) <= _MOST_KEPT else Counter(dict(counts.most_common(_MOST_KEPT // 2)))


def _count(chunk: Chunk) -> Counter[bytes]:
    gaps = np.array([*map(missing, chunk.columns.values())])
    bits = np.ascontiguousarray(np.packbits(gaps[:, gaps.any(axis=0)], axis=0).T)
    found, counts = np.unique(bits.view(f"V{bits.shape[1]}"), return_counts=True)
    return _commonest(
        Counter(dict(zip(found.tolist(), counts.tolist(), strict=True)))
        + Counter({b"": chunk.size - len(bits)})
    )


def missing_patterns(source: Source, names: Sequence[str]) -> list[Record]:
    """Among these columns that have gaps: the complete rows, and then the commonest patterns."""
    if not names:
        return []
    counts = fold(source, names, _count, lambda a, b: _commonest(a + b)) or Counter()
    found = [{"missing": list[str](), "n": counts.pop(b"", 0)}]
    for bits, count in sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))[:MOST_PATTERNS]:
        places = np.flatnonzero(np.unpackbits(np.frombuffer(bits, np.uint8)))
        found.append({"missing": [names[k] for k in places.tolist()], "n": count})
    return found
