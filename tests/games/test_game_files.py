"""The four workers' table, as people save it; and the command that reads it."""

import csv
import io
import os
import re
import subprocess
import sys
from importlib.resources import files
from itertools import combinations, product

import pandas as pd
import pytest
from openpyxl import Workbook

import shapbook as sb
from shapbook.cli import main

PATH = files("shapbook") / "data" / "four-workers.csv"
TEXT = PATH.read_text("utf-8")
HEADER, *ROWS = csv.reader(io.StringIO(TEXT))
SHARES = {"Alice": 7, "Bob": 12, "Charlie": 15.5, "Dave": 25.5}
FLAGS = [[int(name in team) for name in SHARES] + [worth] for team, worth in ROWS]


def written(rows, separator=","):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(rows)
    return text.getvalue()


def shares(source):
    return sb.shapley(sb.Game.from_table(source)).to_dict()


@pytest.fixture
def saved(tmp_path):
    def save(content, encoding="utf-8"):
        path = tmp_path / "game.csv"
        path.write_bytes(content.encode(encoding) if encoding else content)
        return path

    return save


def workbook(path, **sheets):
    book = Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def marked(yes, no):
    return [[yes if x else no for x in row[:4]] + row[4:] for row in FLAGS]


SAME = {
    "as it is": [HEADER, *ROWS],
    "no header": ROWS,
    "a year for a heading": [["coalition", 2024], *ROWS],
    "backwards": [HEADER, *ROWS[::-1]],
    "columns swapped": [row[::-1] for row in [HEADER, *ROWS]],
    "empty left out": [HEADER, *ROWS[1:]],
    "empty blank": [HEADER, ["", 0], *ROWS[1:]],
    "title": [["Profits, by team; 2024"], [], HEADER, *ROWS],
    "details": [["Team", "Workshop"], ["Year", 2024], ["", ""], HEADER, *ROWS],
    "note below": [HEADER, *ROWS, [], ["Source: the books"]],
    "blank rows": [HEADER, *ROWS[:5], [], [" ", ""], *ROWS[5:]],
    "offset": [["", *row, ""] for row in [HEADER, *ROWS]],
    "numbered": [["", "Gruppe", "Gewinn"], *([i, *r] for i, r in enumerate(ROWS))],
    "notes": [["a", "b", "c"], *([f"week {i}", *r] for i, r in enumerate(ROWS))],
    "sizes": [["size", *HEADER], *([r[0].count(",") + 1, *r] for r in ROWS)],
    "twice alike": [HEADER, *ROWS, ["Dave, Bob", "36.0"]],
    "plus": [HEADER, *([t.replace(", ", "+"), w] for t, w in ROWS)],
    "semicolons": [HEADER, *([t.replace(",", ";"), w] for t, w in ROWS)],
    "braces": [HEADER, *(["{" + t + "}", w] for t, w in ROWS)],
    "case": [HEADER, *([t.upper() if "," in t else t, w] for t, w in ROWS)],
    "spaces": [HEADER, *([f" {t.replace(',', ' , ')}\xa0", f" {w} "] for t, w in ROWS)],
    "dollars": [HEADER, *([t, f"${w}.00"] for t, w in ROWS)],
    "euros": [HEADER, *([t, f"{w},00\xa0€"] for t, w in ROWS)],
    "flags": [[*SHARES, "Gewinn"], *FLAGS],
    "flags, title": [["Profits"], ["Year", 2024], [*SHARES, "profit"], *FLAGS[1:]],
    "flags, worth first": [["profit", *SHARES], *(r[4:] + r[:4] for r in FLAGS)],
    "flags, commas": [[*SHARES, "x"], *([*r[:4], f"{r[4]},0"] for r in FLAGS)],
    "crosses": [[*SHARES, "profit"], *marked("x", "")],
    "true and false": [[*SHARES, "profit"], *marked("TRUE", "FALSE")],
    "flags and names": [
        ["team", *SHARES, "profit"],
        *([row[0], *flags] for row, flags in zip(ROWS, FLAGS, strict=True)),
    ],
}


@pytest.mark.parametrize("form", [",", ";", "\t", "xlsx"])
@pytest.mark.parametrize("name", SAME)
def test_the_same_game_in_every_layout(name, form, saved, tmp_path):
    if form == "xlsx":
        path = workbook(tmp_path / "game.xlsx", books=SAME[name])
    else:
        path = saved(written(SAME[name], form))
    assert shares(path) == SHARES


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("utf-8-sig", "Zoë 민준 Ωμέγα 李"),
        ("utf-16", "Zoë 민준 Ωμέγα 李"),
        ("utf-16-be", "Zoë Bob Charlie Dave"),
        ("utf-16-le", "Алиса 田中 Łucja Dave"),
        ("utf-32", "Zoë 민준 Ωμέγα 李"),
    ],
)
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends(encoding, names, ending, saved):
    text = TEXT.replace("\n", ending)
    for old, new in zip(SHARES, names.split(), strict=True):
        text = text.replace(old, new)
    expected = dict(zip(names.split(), SHARES.values(), strict=True))
    assert shares(saved(text, encoding)) == expected


NAMES = {
    "cp1250": "Łukasz Tomáš Ádám Čedomir",
    "cp1251": "Алиса Борис Ян Дарья",
    "cp1252": "Zoë José Peña François",
    "cp1254": "Ayşe Çağla İsmail Gökhan",
    "cp1255": "דוד שרה משה רחל",
    "cp1257": "Jānis Līga Eglė Tõnu",
    "cp932": "さくら ソウタ 田中 鈴木",
    "cp949": "김민준 이서연 철수 최수진",
    "gbk": "张伟 王芳 李娜 刘洋",
    "big5": "陳志明 林淑芬 張偉 許功",
    "mac_roman": "María Peña Ramón José",
    "cp850": "José Jürgen Søren René",
}


def table_of(names):
    teams = (t for size in range(len(names)) for t in combinations(names, size + 1))
    return written([HEADER, *([", ".join(team), 10 * len(team)] for team in teams)])


@pytest.mark.parametrize("encoding", NAMES)
def test_names_are_right_or_the_readings_are_shown(encoding, saved):
    names = NAMES[encoding].split()
    for players in [names, names[:2], *([name, "Bob"] for name in names)]:
        path = saved(table_of(players), encoding)
        try:
            game = sb.Game.from_table(path)
        except ValueError as error:
            offered = re.search(rf"(\w+): {players[0]!r}", str(error))[1]
            game = sb.Game.from_table(path, encoding=offered)
            assert game.players[0] == players[0]
        else:
            assert list(game.players) == players
        for unicode in ("utf-8", "utf-16", "utf-16-le", "utf-16-be"):
            assert list(shares(saved(table_of(players), unicode))) == players


def test_the_command_shows_the_readings(saved, capsys):
    assert main(["game", str(saved(table_of(["Łukasz", "Bob"]), "cp1250"))]) == 1
    message = capsys.readouterr().err
    assert all(
        s in message
        for s in ("cp1250 or iso8859_2: 'Łukasz'", "'£ukasz'", "--encoding")
    )


def test_an_encoding_that_does_not_matter_is_not_asked_for(saved):
    assert shares(saved("Zyski zespołów\n" + TEXT, "cp1250")) == SHARES
    names = ["José", "Jürgen"]
    assert list(shares(saved(table_of(names), "cp1252"))) == names


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("form", ["{} €", "€{}", "£{}", "{}\xa0€"])
def test_currency_signs_are_not_taken_for_another_script(encoding, form, saved):
    rows = [HEADER, *([team, form.format(worth)] for team, worth in ROWS)]
    assert shares(saved(written(rows), encoding)) == SHARES


@pytest.mark.parametrize("encoding", ["cp1250", "utf-16", "utf-8"])
def test_an_encoding_can_be_named(encoding, saved, capsys):
    mark = "\ufeff" * (encoding == "utf-8")
    path = saved(mark + TEXT.replace("Alice", "Łucja"), encoding)
    assert sb.Game.from_table(path, encoding=encoding).players[0] == "Łucja"
    assert main(["game", str(path), "--encoding", encoding]) == 0
    assert "Łucja" in capsys.readouterr().out
    for wrong in ("ascii", "no such thing"):
        with pytest.raises(ValueError, match=f"encoding '{wrong}'"):
            sb.Game.from_table(path, encoding=wrong)


def test_names_typed_without_quotes(saved):
    assert shares(saved(TEXT.replace('"', ""))) == SHARES


@pytest.mark.parametrize("separator", [",", ";"])
@pytest.mark.parametrize("joint", [",", ";", " + "])
def test_numbered_players(separator, joint, saved):
    rows = [["S", "amount"], ["", 0], [1, 10], [2, 20], [f"1{joint}2", 50]]
    assert shares(saved(written(rows, separator))) == {"1": 20, "2": 30}


@pytest.mark.parametrize("names", ["xy", "01"])
def test_players_whose_names_look_like_marks(names, saved):
    a, b = names
    assert shares(saved(f"S,v\n{a},1\n{b},0\n{a}+{b},3")) == {a: 2, b: 1}


@pytest.mark.parametrize("title", ["passes", "worth"])
def test_a_vote_has_ones_and_zeros_for_worths(title, saved):
    rows = [[*s, int(sum(s) > 1)] for s in product([0, 1], repeat=3)]
    numbered = [[i, *row] for i, row in enumerate(rows)]
    named = [
        ["+".join(p for p, x in zip("abc", r, strict=False) if x), r[3]] for r in rows
    ]
    for table in (
        [[*"abc", title], *rows],
        [["id", *"abc", title], *numbered],
        [["who", title], *named],
    ):
        assert shares(saved(written(table))) == dict.fromkeys("abc", 1 / 3)


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ("1.234", "0,5", [1234, 0.5]),
        ("1,234", "0.5", [1234, 0.5]),
        ("1.234", "0.125", [1.234, 0.125]),
        ("1 234,5", "1.000.000", [1234.5, 1e6]),
        ("$1,500", "($20)", [1500, -20]),
        ("-£3", "£ -4", [-3, -4]),
        ("−3", "1,5E+3", [-3, 1500]),
        ("CHF 1'200.50", "12,34,567", [1200.5, 1234567]),
        ("5%", "１２%", [0.05, 0.12]),
    ],
)
def test_numbers(a, b, expected, saved):
    game = sb.Game.from_table(saved(f"team;worth\na;{a}\nb;{b}\na+b;0\n"))
    assert [game.worth("a"), game.worth("b")] == expected


def spoilt(old, new):
    assert old in TEXT
    return TEXT.replace(old, new, 1)


REFUSED = [
    (spoilt('"Bob, Dave",36\n', ""), "missing: Bob, Dave"),
    (TEXT + '"dave, bob",37', "Dave, Bob.*36 in line 12 and 37 in line 18"),
    (spoilt("(none),0\n", "") + ",522", "line 17 a total"),
    ("team,worth,note\na,3,500,x\nb,4,y\na+b,9,z", "more cells in line 2"),
    (TEXT + "Total,522", "'Total' in line 18"),
    (spoilt('"Bob, Dave"', '"Bob, Bob"'), "line 12 names a player twice"),
    (spoilt("(none),0", "(none),n/a"), "line 2 is 'n/a'"),
    (spoilt("(none),0", ",?"), "line 2"),
    (spoilt("(none),0", "(none),"), "line 2 is empty"),
    (spoilt(",60", ","), "line 17 is empty"),
    (spoilt("Bob,21", "Bob,inf"), "line 4"),
    (spoilt("Bob,21", "Bob,21k"), "line 4"),
    (spoilt("Bob,21", "Bob,21,5"), "more cells in line 4"),
    (spoilt("Bob,21", 'Bob,"21,000"'), "'21,000' in line 4 is ambiguous"),
    (written([HEADER, ["a", "1.500"]], ";"), "'1.500' in line 2 is ambiguous"),
    ("t;w\na;1,5\nb;2.5\na+b;3", "line 2.*line 3.*decimal mark"),
    ("t;w\na;$1\nb;€2\na+b;3", "line 2.*line 3.*unit"),
    (written([["team", "May", "June"], *([*r, 5] for r in ROWS)]), "'May', 'June'"),
    (written([[*SHARES, "v"], *FLAGS[:-1], [1, 2, 1, 1, 60]]), "'Bob'.*line 17"),
    (written([[*SHARES, "v"], *FLAGS[:-1]]), "missing: Alice, Bob, Charlie, Dave"),
    (written([["a", "A", "b", "c", "v"], *FLAGS]), "name of their own"),
    (written(FLAGS), "header"),
    ("", "empty"),
    ("coalition,profit\n", "No row"),
    (written([HEADER, *([f"p{i}", i] for i in range(45))]), "45 players.*16 players"),
    ("team,worth\n" + "a,1\n" * 80_000, "70,000 rows"),
]


@pytest.mark.parametrize(("text", "message"), REFUSED, ids=[m for _, m in REFUSED])
def test_what_is_wrong_is_named(text, message, saved):
    with pytest.raises(ValueError, match=message):
        sb.Game.from_table(saved(text))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"PK\x03\x04 cut short", "damaged"),
        (b"\xd0\xcf\x11\xe0 old", "xls"),
        (bytes(range(256)) * 9, "not text"),
        (b"a" * 20_000_001, "20 MB"),
    ],
    ids=["cut", "xls", "binary", "large"],
)
def test_other_files(content, message, saved):
    with pytest.raises(ValueError, match=message):
        sb.Game.from_table(saved(content, None))


def test_the_sheet_with_the_game_is_found(tmp_path):
    path, table = tmp_path / "game.xlsx", [HEADER, *([t, int(w)] for t, w in ROWS)]
    assert shares(workbook(path, notes=[["Year", 2024]], books=table)) == SHARES
    with pytest.raises(ValueError, match="'May', 'June'"):
        shares(workbook(path, May=table, June=table))
    with pytest.raises(ValueError, match="missing: Alice, Bob, Charlie, Dave"):
        shares(workbook(path, notes=[["Year", 2024]], books=table[:-1]))


def test_tables_in_memory():
    frame = pd.read_csv(PATH)
    teams = [tuple(t.split(", ")) if t != "(none)" else () for t in frame["coalition"]]
    flags = pd.DataFrame(FLAGS, columns=[*SHARES, "profit"]).astype(int)
    for source in [
        frame,
        frame.sample(frac=1, random_state=0),
        frame.set_index("coalition"),
        frame.set_index("coalition")["profit"],
        frame.replace("(none)", None).convert_dtypes(),
        frame.assign(coalition=teams),
        frame.assign(coalition=list(map(list, teams))),
        flags,
        flags.astype(dict.fromkeys(SHARES, bool)),
        flags.set_index(list(SHARES)),
        dict(ROWS),
        frame["profit"].set_axis(pd.MultiIndex.from_frame(pd.DataFrame(teams))),
        dict(zip(map(frozenset, teams), frame["profit"], strict=True)),
    ]:
        assert shares(source) == SHARES
    assert shares(pytest.importorskip("polars").from_pandas(frame)) == SHARES


def test_python_keys_are_taken_as_they_are():
    assert shares({"a": 1, ("A",): 2, ("a", "A"): 3}) == {"a": 1, "A": 2}
    assert shares({1: 1, (2,): 2, (2, 1): 3, (): 1}) == {1: 0.5, 2: 1.5}
    with pytest.raises(ValueError, match="two worths"):
        shares({"a": 1, "b": 2, ("a", "b"): 3, ("b", "a"): 4})


@pytest.mark.parametrize(("layout", "n"), [("names", 11), ("flags", 16)])
def test_a_larger_table(layout, n, saved):
    names = [f"p{j}" for j in range(n)]
    rows = [[*names, "sum"] if layout == "flags" else ["who", "sum"]]
    for flags in product([0, 1], repeat=n):
        team = [j for j in range(n) if flags[j]]
        cells = flags if layout == "flags" else ["+".join(names[j] for j in team)]
        rows.append([*cells, sum(team)])
    assert shares(saved(written(rows))) == {name: j for j, name in enumerate(names)}


def test_the_command_prints_the_shares_in_any_locale(saved):
    path = saved(TEXT.replace("Bob", "민준"))
    done = subprocess.run(
        [sys.executable, "-m", "shapbook", "game", path],
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
        capture_output=True,
        text=True,
        check=True,
    )
    values = [float(line.split()[-1]) for line in done.stdout.splitlines()[1:5]]
    assert values == list(SHARES.values())


def test_a_mistake_gets_one_line(saved, tmp_path, capsys):
    for path in (saved(spoilt("Bob,21\n", "")), tmp_path / "absent.csv", tmp_path):
        assert main(["game", str(path)]) == 1
        printed, error = capsys.readouterr()
        assert printed == "" and error.count("\n") == 1 and str(path) in error
    for arguments in ([], ["game"], ["play"]):
        with pytest.raises(SystemExit, match="2"):
            main(arguments)
        assert capsys.readouterr().err.count("\n") == 1
