"""usage: scorer.py EXPORT DELIMITER <ROWS

Predict a table's rows, which have no header, by formats/predict.md and the pages that it names.
It knows numbers only in their plain spellings, and times only in ISO 8601.
It shares nothing with the programs but the xxHash library.
"""

import csv
import ctypes
import math
import re
import struct
import sys
import unicodedata
from datetime import datetime, time
from decimal import Decimal
from itertools import combinations

xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits_withSeed
xxh3.argtypes = (ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint64)
xxh3.restype = ctypes.c_uint64
MISSING = {"", "\\n", "?", "na", "n/a", "nan", "null", "<na>", "nat", "#n/a", "(null)", "none"}
MISSING |= {"nil", "-", "--", ".", "n.a.", "#na", "-nan", "<null>", "<nil>", "#null!", "#div/0!"}
MISSING |= {"#value!", "\u2013", "\u2014", "0000-00-00", "0000-00-00 00:00:00"}
NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)|[-+]?\d*\.\d*e[-+]?\d+|[1-9]e[1-9]?\d")


def hashed(text, seed):
    return xxh3(text.encode(), len(text.encode()), seed)


def position(key):
    key = (key ^ key >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    key = (key ^ key >> 27) * 0x94D049BB133111EB % 2**64
    return key ^ key >> 31


class Reader:
    def __init__(self, data):
        self.data, self.at = data, 0

    def take(self, layout):
        values = struct.unpack_from("<" + layout, self.data, self.at)
        self.at += struct.calcsize("<" + layout)
        return values

    def blob(self):
        return self.take(f"{self.take('I')[0]}s")[0]

    def has_more(self):
        return self.at < len(self.data)


def read_model(path):
    """Return the notes' fields by tag, and each table's rows by key."""
    with open(path, "rb") as file:
        model, notes, tables = Reader(file.read()), {}, {}
    assert model.take("8sI") == (b"\x89PSM\r\n\x1a\n", 1)
    while model.has_more():
        kind, size, _, _ = model.take("IIQQ")
        body = Reader(model.take(f"{size}s")[0])
        if kind == 1:
            assert body.take("I") == (1,)
            while body.has_more():
                (tag,) = body.take("I")
                notes[tag] = body.blob()
        elif kind == 2:
            rows = tables[body.blob().decode()] = {}
            width, _ = body.take("IB")
            assert body.blob() in (b"add", b"name"), "this is not an export"
        elif kind == 3:
            for key in body.take(f"{size // (8 + 4 * width)}Q"):
                rows[key] = body.take(f"{width}f")
    return notes, tables


def folded(text):
    return unicodedata.normalize("NFC", text.casefold())


def read_columns(schema):
    """Return the longest n-gram, and each column's key, kind, number, members, flags and offset."""
    schema.blob()
    _, flags, longest, _, version, _, _, _, count = schema.take("BBBIBBBBI")
    assert flags & 4 and version == 2
    columns = []
    for _ in range(count):
        key = hashed(re.sub(r"[ \t\n_]+", "_", folded(schema.blob().decode())), 0)
        kind, number, crossed = schema.take("BIB")
        columns.append((key, kind, number, schema.take(f"{crossed}I"), *schema.take("Bxd")))
    return columns, longest


def spelled(cell):
    """Return the cell's one spelling, or None if it is missing."""
    cell = folded(cell.strip(" \t"))
    if not NUMBER.fullmatch(cell):
        return None if cell in MISSING else cell
    digits = f"{Decimal(cell):f}"
    return "0" if not Decimal(cell) else digits.rstrip("0").rstrip(".") if "." in digits else digits


def texts(value, kind, flags, longest):
    """Yield what is hashed, for a value that is not missing."""
    is_number = NUMBER.fullmatch(value) and "e" not in value
    is_exact = (kind == 11 or flags & 1) and not (is_number and "." in value)
    if kind == 2 or is_exact or (flags & 16 and not is_number):
        yield value
    if kind == 3:
        words = re.findall("[a-z0-9]+", value)
        for n in range(1, longest + 1):
            yield from (" ".join(words[i : i + n]) for i in range(len(words) - n + 1))
    elif kind == 9:
        items = (spelled(item.strip(" '\"")) for item in re.split("[|;,]", value.strip("[]")))
        yield from filter(None, items)
    elif kind == 10:
        when = datetime.fromisoformat(value.upper())
        yield from [f"hour {when.hour}"] * (when.time() != time())
        yield from (f"weekday {when.isoweekday()}", f"month {when.month}")
    elif kind == 11 and is_number and float(value):
        size = math.log10(abs(float(value))) + 1e-7
        power = math.floor(size) - 1
        yield f"~{'-' * value.startswith('-')}{int(10 ** (size - power))}e{power}"


def entries(row, columns, longest):
    """Yield each entry's key, field and value."""
    values = [spelled(row[column[2] - 1]) for column in columns]
    for field, (key, kind, _, crossed, flags, offset) in enumerate(columns):
        if kind == 4 and all(values[member] for member in crossed):
            for member in crossed:
                key = hashed(values[member], key)
            yield key, field, 1
        elif kind != 4 and values[field]:
            if kind == 1 and NUMBER.fullmatch(values[field]):
                yield key, field, float(values[field]) - offset
            for text in texts(values[field], kind, flags, longest):
                yield hashed(text, key), field, 1


def scaled(value, centre, spread, flags, limit):
    u = math.copysign(math.log1p(abs(value)), value) if flags & 1 else value
    z = (u - centre) / spread
    limit = 4 if flags & 2 else limit
    return math.copysign(limit + math.log1p(abs(z) - limit), z) if 0 < limit < abs(z) else z


def total(rows, width):
    return [sum(row[k] for row in rows) for k in range(width)]


def through_network(notes, tables, inputs, width, has_first_matrix):
    """Return the last layer's sums, and the network's centre and scale."""
    network = Reader(notes[10])
    units = [*network.take(f"{network.take('I')[0]}I"), width]
    activation = math.tanh if network.blob() == b"tanh" else lambda h: max(h, 0)
    biases = iter(tables["bias"][0])
    weights = (weight for _, row in sorted(tables["layers"].items()) for weight in row)
    for layer, n in enumerate(units):
        if layer > 0:
            inputs = [activation(h) for h in inputs]
        if layer > 0 or has_first_matrix:
            inputs = total([[x * next(weights) for _ in range(n)] for x in inputs], n)
        inputs = [h + next(biases) for h in inputs]
    scale = network.take("ffQf")[0]
    network.blob()
    return inputs, network.take("f")[0] if network.has_more() else 0, scale


def field_aware_pairs(aware, fields, factors, c):
    """Each of `aware` is a feature's field, and its row of table v times its value."""

    def part(row, field):
        slot = fields.index(field) if field in fields else len(fields)
        return row[(c * (len(fields) + 1) + slot) * factors :][:factors]

    pairs = ((part(a, g), part(b, f)) for (f, a), (g, b) in combinations(aware, 2))
    return sum(a[k] * b[k] for a, b in pairs for k in range(factors))


def scores(kind, notes, tables, terms, aware, width):
    """A term is a feature's field, and its row of table w times its value."""
    rows = [row for field, row in terms if kind != b"mf" or field < 2]
    bias = tables.get("bias", {}).get(0, [0] * width)
    if kind == b"linear":
        return total([bias, *rows], width)
    if kind == b"mlp":
        first = total(rows, Reader(notes[10]).take("II")[1])
        sums, centre, scale = through_network(notes, tables, first, width, False)
        return [centre + h * scale for h in sums]
    embedding = Reader(notes[12])
    factors, centre, scale, pair_scale, _, _, _ = embedding.take("IfffffQ")
    fields = embedding.take(f"{(len(notes[12]) - embedding.at) // 2}H")
    if kind == b"ffm":
        pairs = [field_aware_pairs(aware, fields, factors, c) for c in range(width)]
        sums = total([bias, *rows, [pair_scale * m for m in pairs]], width)
        return [centre + scale * m for m in sums]
    if kind == b"deepfm":
        slots = [[row for field, row in terms if field == listed] for listed in fields]
        slots.append([row for field, row in terms if field not in fields])
        joined = [z for slot in slots for z in total(slot, width * (1 + factors))]
        bias, _, _ = through_network(notes, tables, joined, width, True)
    result = []
    for c in range(width):
        own = [row[c * (1 + factors) :][: 1 + factors] for row in rows]
        pairs = sum(a[k] * b[k] for a, b in combinations(own, 2) for k in range(1, 1 + factors))
        result.append(centre + scale * (bias[c] + sum(row[0] for row in own) + pair_scale * pairs))
    return result


def embedded(key, tables):
    """A ranking model's row of table w, as that of ratings would be."""
    count, vector = tables["counts"].get(key, [0])[0], tables["w"][key][1:]
    length = math.hypot(*vector)
    return [math.log1p(count) / 2, *(v / length if count and length else 0 for v in vector)]


def prediction(loss, s):
    if loss == b"softmax":
        powers = [math.exp(score - max(s)) for score in s]
        return [power / sum(powers) for power in powers][len(s) == 2 :]
    return [1 / (1 + math.exp(-s[0]))] if loss == b"logistic" else s


def main():
    notes, tables = read_model(sys.argv[1])
    kind, loss = Reader(notes[1]).blob(), Reader(notes[2]).blob()
    classes = sum(Reader(notes[tag]).take("I")[0] for tag in (3, 6) if tag in notes)
    columns, longest = read_columns(Reader(notes[7]))
    scales = {at: scale for at, *scale in struct.iter_unpack("<QffIf", notes.get(8, b""))}
    plain = (0, 1, 0, *struct.unpack("<f", notes.get(13, bytes(4))))
    for row in csv.reader(sys.stdin, delimiter=sys.argv[2]):
        values, terms, aware = {}, [], []
        for key, field, value in entries(row, columns, longest):
            values[key, field] = values.get((key, field), 0) + value
        for (key, field), value in values.items():
            x = scaled(value, *scales.get(position(key), plain))
            if key in tables["w"]:
                weights = embedded(key, tables) if loss == b"ranking" else tables["w"][key]
                terms.append((field, [x * weight for weight in weights]))
            if key in tables.get("v", ()):
                aware.append((field, [x * factor for factor in tables["v"][key]]))
        width = classes if loss == b"softmax" else 1
        print(*prediction(loss, scores(kind, notes, tables, terms, aware, width)))


main()
