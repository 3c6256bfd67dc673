"""Reads class names from a file, in the forms that datasets and frameworks write."""

from __future__ import annotations

import ast
import csv
import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from vxpipe.errors import Error, Mismatch, show

_FORMS = "write one name a line, an id and a name on each line, or a JSON list of names"
_TABLE_KEYS = ("names", "class_to_idx", "label2id", "labels", "classes", "categories")
_ID_TITLE = re.compile(r"(class|label|category)?(id|idx|index|no|nr|num|number)|#")
_NAME_TITLES = "displayname name classname labelname categoryname label class category".split()

_LITERAL = re.compile(r"""\s*(\{\s*["'\d#]|\[\s*["'{])""")
_QUOTED = re.compile(r"""\s*u?(["'])(.*)\1[\s,;]*""")
_ID = r"""(?P<quote>["']?)(?P<id>\d+)(?:\.0+)?(?P=quote)"""  # pandas may write 1.0
_DELIMITER = r" *[,;:=|\t]\s*"
_ID_FIRST = re.compile(rf"{_ID}(?P<gap>{_DELIMITER}|[.)]? +(?:- +)?)(?P<name>.*)")
_ID_LAST = re.compile(rf"(?P<name>.+?)(?P<gap>{_DELIMITER}| ){_ID},?")
_SYNSET = re.compile(r"^n\d{8}[\s,;:]+(?=\S)")


class Listing(NamedTuple):
    """What a file says, before any model is asked."""

    names: Any
    """In order, or by id."""
    whole_lines: tuple[str, ...] | None = None
    """Given if the ids may just be how the names begin."""
    where: str = "the lowest id"


class _Row(NamedTuple):
    number: int
    id: int
    name: str
    may_be_a_name: bool = False
    """As `30 km/h` and `4:3` may, and `0,person` may not."""


def read_listing(path: Path, text: str) -> Listing:
    suffix = path.suffix.lower()
    if suffix in (".yaml", ".yml"):
        return Listing(_names_in(_yaml(text)))
    if suffix == ".json" or _LITERAL.match(text):
        return Listing(_names_in(_literal(text)))
    lines = [line.strip() for line in text.rstrip().split("\n")]
    filled = {number: line for number, line in enumerate(lines, 1) if line.strip(",;")}
    listing = _table(filled) or _numbered(filled, _ID_FIRST) or _numbered(filled, _ID_LAST)
    if listing is not None:
        return listing
    if "" in lines:
        # Skipping it would be as much of a guess as counting it: either shifts every later class.
        raise Error(f"line {lines.index('') + 1} is empty, and each line is one class", _FORMS)
    return Listing([_name(line) if suffix == ".csv" else _SYNSET.sub("", line) for line in lines])


def _table(lines: dict[int, str]) -> Listing | None:
    """Columns under a heading that names the ids and the names. A title may stand above it."""
    for first, heading in list(lines.items())[:5]:
        delimiter = max(",;\t|", key=heading.count)
        titles = [re.sub(r"""[\s_"'-]""", "", cell).lower() for cell in heading.split(delimiter)]
        names = [titles.index(title) for title in _NAME_TITLES if title in titles]
        ids = [i for i, title in enumerate(titles) if _ID_TITLE.fullmatch(title)]
        if names and ids:
            body = {number: line for number, line in lines.items() if number > first}
            return _listing(
                [_cells(*row, delimiter, ids[0], names[0], len(titles)) for row in body.items()]
            )
    return None


def _cells(number: int, line: str, delimiter: str, id_at: int, name_at: int, count: int) -> _Row:
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    if any(cells[count:]):
        got = f"{len(cells)} in line {number}"
        raise Mismatch(f"{count} columns", got, f"put names with {delimiter!r} in double quotes")
    found = len(cells) > max(id_at, name_at) and re.fullmatch(_ID, cells[id_at].strip())
    if not found:
        raise Mismatch("a class id and a name", f"{show(line)} in line {number}", _FORMS)
    return _Row(number, int(found["id"]), cells[name_at].strip())


def _numbered(lines: dict[int, str], pattern: re.Pattern[str]) -> Listing | None:
    """None if the lines are plain names, whatever numbers they hold."""
    matches = {number: m for number, line in lines.items() if (m := pattern.fullmatch(line))}
    rows = [_row(number, match) for number, match in matches.items()]
    ids = sorted(row.id for row in rows)
    # Units repeat where names do not: 1 star, 2 stars.
    distinct = len({row.name.removesuffix("s") for row in rows})
    may_be_names = all(row.may_be_a_name for row in rows)
    counts_from_0 = ids == list(range(len(ids)))
    are_amounts = distinct == 1 < len(rows) or (2 * distinct <= len(rows) and not counts_from_0)
    are_no_ids = len(set(ids)) < len(rows) and (distinct < len(rows) or ids[0] > 1)
    if not rows or (may_be_names and (are_amounts or are_no_ids)):
        return None
    is_last_word = pattern is _ID_LAST and any(one["gap"] == " " for one in matches.values())
    if is_last_word and not (counts_from_0 and 1 < distinct == len(lines)):  # as in `Boeing 737`
        return None
    if others := [number for number in lines if number not in matches]:
        has_heading = _ID_TITLE.fullmatch(lines[others[0]].split()[0].lower())
        if len(others) > len(rows) or (may_be_names and ids[:2] != [0, 1] and not has_heading):
            return None
        if strays := [n for n in others if n > rows[0].number and not lines[n].startswith("#")]:
            got = f"{show(lines[strays[0]])} in line {strays[0]}"
            raise Mismatch("a class id and a name, as in the other lines", got, _FORMS)
    _refuse_more_columns(list(matches.values()))
    are_ranges = ids[-1] - ids[0] >= len(ids) and any(re.search(r"\d", row.name) for row in rows)
    has_words = any(row.name[:1].isalpha() for row in rows)
    is_odd = ids[0] > 1 or are_ranges or distinct < len(rows) or not has_words
    is_open = may_be_names and is_odd and not counts_from_0 and not others
    return _listing(rows)._replace(whole_lines=tuple(lines.values()) if is_open else None)


def _row(number: int, match: re.Match[str]) -> _Row:
    name, gap = match["name"], match["gap"]
    is_loose = gap in (" ", " - ") or (name[:1].isdecimal() and gap != "\t") or match.re is _ID_LAST
    return _Row(number, int(match["id"]), _name(name), is_loose)


def _refuse_more_columns(matches: list[re.Match[str]]) -> None:
    """A name may hold the delimiter, but if every name does, there is a third column."""
    delimiter = matches[0]["gap"].strip(" ")
    rests = [match["name"].rstrip(delimiter) for match in matches]
    if delimiter in tuple(",;\t|") and all(
        len(next(csv.reader([rest], delimiter=delimiter), [])) > 1 and ", " not in rest
        for rest in rests
    ):
        fix = "add a first line that calls two of the columns `id` and `name`"
        raise Mismatch("an id and a name", f"more columns in {show(matches[0].string)}", fix)


def _name(written: str) -> str:
    if not (quoted := _QUOTED.fullmatch(written)):
        return _SYNSET.sub("", written.rstrip(",; \t"))
    mark, name = quoted.groups()
    # Python puts a backslash before a quote in the text. CSV and YAML double it.
    return re.sub(r"""\\(["'\\])""", r"\1", name) if "\\" in name else name.replace(mark * 2, mark)


def _listing(rows: list[_Row]) -> Listing:
    if not rows:
        raise Mismatch("class names", "only a heading", _FORMS)
    names: dict[int, str] = {}
    for row in rows:
        if not row.name or row.id in names:
            fault = "is named twice" if row.name else "has no name"
            raise Error(f"line {row.number}: class {row.id} {fault}", "give each id one name")
        names[row.id] = row.name
    return Listing(names, where=f"the lowest id, in line {min(rows, key=lambda r: r.id).number},")


def _literal(text: str) -> Any:
    """JSON, or what Python prints."""

    def value(node: ast.expr) -> Any:
        if not isinstance(node, ast.Dict):
            return ast.literal_eval(node)
        return _mapping(
            (ast.literal_eval(k or node), value(v))
            for k, v in zip(node.keys, node.values, strict=True)
        )

    try:
        return json.loads(text, object_pairs_hook=_mapping)
    except json.JSONDecodeError as error:
        try:
            return value(ast.parse(text.strip(), mode="eval").body)
        except (SyntaxError, ValueError, TypeError) as other:
            is_python = isinstance(other, SyntaxError) and error.pos < 4 and '"' not in text[:4]
            raise Error(str(other if is_python else error), _FORMS) from None


def _yaml(text: str) -> Any:
    """Only plain whole numbers are read as numbers, so a class called `no` or `007` stays text."""
    import yaml

    class Loader(yaml.BaseLoader):
        def construct_scalar(self, node: Any) -> Any:
            is_whole = not node.style and re.fullmatch(r"0|[1-9]\d*", node.value)
            return int(node.value) if is_whole else node.value

        def construct_mapping(self, node: Any, deep: bool = False) -> Any:
            return _mapping(self.construct_pairs(node, deep))

    try:
        return yaml.load(text, Loader)
    except yaml.YAMLError as error:
        raise Error(
            " ".join(str(error).replace('in "<unicode string>", ', "in ").split()), "mend the YAML"
        ) from None


def _mapping(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
    made = {}
    for key, value in pairs:
        if key in made:
            raise Error(f"class {key} is named twice", "give each class one id and one name")
        made[key] = value
    return made


def _names_in(found: Any) -> Any:
    """The list or mapping of names in a document, by id if it was by name."""
    if isinstance(found, dict):
        tables = (found[key] for key in _TABLE_KEYS if isinstance(found.get(key), list | dict))
        found = found.get("id2label", next(tables, found))
    if isinstance(found, list) and found and all(isinstance(one, dict) for one in found):
        found = _mapping((one.get("id"), one.get("name")) for one in found)  # COCO's categories
    if isinstance(found, list):
        return [_text(name) for name in found]
    if not isinstance(found, dict):
        raise Mismatch("a list of class names", show(found), _FORMS)
    if all(isinstance(key, str) and type(value) is int for key, value in found.items()):
        return _mapping((class_id, name) for name, class_id in found.items())
    if not all(str(key).isdecimal() for key in found):
        raise Mismatch("class ids as keys, or a key `names`", show(list(found)), _FORMS)
    return _mapping((int(key), _text(name)) for key, name in found.items())


def _text(name: Any) -> Any:
    if isinstance(name, list | tuple) and len(name) == 2:  # Keras has the synset before the name
        return name[1]
    return str(name) if type(name) is int else name
