"""The report in Chromium, at desktop and phone width, against the table itself."""

import re
from dataclasses import replace
from urllib.parse import quote

import numpy as np
import pandas as pd
import pytest
from awkward import COLUMNS, explained, named
from brute import brute_force
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.tree import DecisionTreeRegressor

import shapbook as sb
from shapbook.plots.formatting import error_text, number_format, value_text
from shapbook.plots.steps import steps
from shapbook.sharing import page as drawing

pytestmark = pytest.mark.browser

MARKUP = '</script><img src=x onerror="document.title=1"> & {{ 7*7 }} <!--'
CLASSES = ["stays", "<i>leaves</i>", "a&b=c #1"]
rng, N = np.random.default_rng(0), 2500
LABELS = [*map(str, range(10_000, 10_000 + 2 * N - 10, 2))]
DATA = pd.DataFrame(
    {
        "age": rng.integers(18, 80, N),
        "sex": pd.Categorical(rng.choice(["Male", "Female"], N)),
        "race": rng.choice(["Black", "White", "missing", None], N),
        "share": rng.random(N).round(1).astype(np.float32),
        "debt": np.where(rng.random(N) < 0.1, np.nan, rng.normal(size=N) * 2000),
        "joined": pd.Timestamp("2024") + pd.to_timedelta(rng.integers(0, 9000, N), "h"),
        "account": 2**60 + np.arange(N),
        MARKUP: rng.choice(["plain", "<b>bold</b>"], N),
    },
    [*LABELS, "twin", "twin", "Ab", "ab", MARKUP],
)
VALUES = rng.normal(size=(N, 8, 3)) * 10.0 ** rng.integers(-3, 1, (N, 8, 1))
E = explained(
    DATA,
    VALUES,
    stderr=np.abs(VALUES) / 20,
    output_names=CLASSES,
    scale="softmax score",
    details={"model": MARKUP},
)
CHANCES = softmax(E.predictions, axis=1)


def quickly(e, folder, **options):
    """A report with no pictures."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(drawing, "picture", lambda *_: "data:,")
        return sb.report(e, folder / "report.html", **options)


@pytest.fixture(scope="module")
def census(tmp_path_factory):
    words = {"title": MARKUP, "outcome": MARKUP, "notes": [MARKUP, "One\nTwo"]}
    folder = tmp_path_factory.mktemp("census")
    return quickly(E, folder, cohorts="sex", max_display=4, **words)


@pytest.fixture(scope="module", params=[1280, 360], ids=["desktop", "phone"])
def tab(request, browser):
    size = {"width": request.param, "height": 800}
    page = browser.new_page(viewport=size, offline=True)
    yield page
    page.close()


@pytest.fixture
def visit(tab):
    faults = []

    def sent(request):
        faults.extend([request.url] * (not request.url.startswith(("file:", "data:"))))

    def failed(error):
        faults.append(error)

    def visit(path, address=""):
        tab.goto("about:blank")
        tab.goto(path.as_uri() + address)
        tab.wait_for_selector("#waiting", state="hidden")
        return tab

    tab.on("pageerror", failed)
    tab.on("request", sent)
    yield visit
    tab.emulate_media(media="null")
    tab.remove_listener("pageerror", failed)
    tab.remove_listener("request", sent)
    width = tab.evaluate("document.documentElement.scrollWidth")
    assert width <= tab.viewport_size["width"] and not faults


def receipt(page):
    names, amounts = (page.locator(f"#waterfall .{c}") for c in ("name", "amount"))
    return [*zip(names.all_text_contents(), amounts.all_text_contents(), strict=True)]


def expected(e, most):
    """The lines of sb.plots.waterfall, between the two totals."""
    write = number_format(e.values)
    if "race" in e.data:  # The whole table has "missing" as a category too.
        e = replace(e, data=e.data.fillna({"race": "(no value)"}))
    return [
        (s.label, write(s.value, signed=True) + error_text(s.stderr, write))
        for s in steps(e, most)
    ]


def count(page):
    return int(page.inner_text("#found").split()[0].replace(",", ""))


def pages(page, paper="A4"):
    return len(re.findall(rb"/Type\s*/Page\b", page.pdf(format=paper)))


def test_a_label_shows_its_own_numbers(visit, census):
    page = visit(census)
    for row in [*range(0, 2400, 300), N - 1]:
        k, label = row % 3, DATA.index[row]
        page.select_option("#output", index=k)
        page.fill("#search", f" {label} ")
        assert page.inner_text("#chosen") == f"Row {label}"
        first, *lines, last = receipt(page)
        write = number_format(VALUES[row, :, k])
        assert (first[1], last[1]) == (write(0.5), write(E.predictions[row, k]))
        assert lines == expected(E[row, :, k], 4)
        stated = re.search(r"([\d.]+)% chance of (.*)\.\s", page.inner_text("#verdict"))
        assert abs(float(stated[1]) - 100 * CHANCES[row, k]) <= 0.5
        assert stated[2] == CLASSES[k]
        assert page.inner_text(".predicted strong") == CLASSES[CHANCES[row].argmax()]


def test_a_label_that_is_not_there_shows_nobody(visit, census):
    page = visit(census)
    for label in ("2454", "10001", "AB", "Male"):  # "12454" is a label.
        page.fill("#search", label)
        assert f"No row is labelled “{label}”" in page.inner_text("#found")
        assert not page.is_visible("#row") and not receipt(page)
    page.fill("#search", "2454")
    page.click("#list button")
    assert page.inner_text("#chosen") == "Row 12454"
    page.fill("#search", "ab")
    assert receipt(page)[1:-1] == expected(E["ab", :, 0], 4)


def test_rows_that_share_a_label_wait_for_a_click_and_have_links(visit, census):
    page = visit(census, "#row=twin")
    assert "2 rows are labelled" in page.inner_text("#found") and not receipt(page)
    page.click("#list button >> nth=1")
    visit(census, "#" + page.url.partition("#")[2])
    assert receipt(page)[1:-1] == expected(E[N - 4, :, 0], 4)


FILTERS = {
    "race = Black": DATA.race == "Black",
    "sex=male": DATA.sex == "Male",
    "race != White": DATA.race != "White",
    "race = missing": DATA.race == "missing",
    "race = (no value)": DATA.race.isna(),
    "age >= 40": DATA.age >= 40,
    "age = 40": DATA.age == 40,
    "share <= 0.3": DATA.share <= np.float32(0.3),
    "debt < -1,500": DATA.debt < -1500,
    f"debt >= {DATA.debt.max()}": DATA.debt == DATA.debt.max(),
    "debt = missing": DATA.debt.isna(),
    "joined = 2024-02": DATA.joined.dt.to_period("M") == "2024-02",
    "joined <= 2024-03-01": DATA.joined < "2024-03-02",
    "joined > 2024-03-01 00:00": DATA.joined > "2024-03-01",
    f"account = {2**60 + 1}": DATA.account == 2**60 + 1,
    "Chance > 50%": CHANCES[:, 0] > 0.5,
    "sex = Male and age < 30": (DATA.sex == "Male") & (DATA.age < 30),
    "Cohort = Female": DATA.sex == "Female",
}


def test_typed_filters_count_as_pandas_does(visit, census):
    page = visit(census)
    for text, passing in FILTERS.items():
        page.fill("#search", text)
        assert count(page) == passing.sum() > 0, text
    for text in ("race = Blac", "age > 1,5", "joined = 1/2/2024", "sex > Male"):
        page.fill("#search", text)
        assert "match" not in page.inner_text("#found") and not receipt(page)


def test_filters_from_the_controls_combine_and_go(visit, census):
    page, men = visit(census), DATA.sex == "Male"
    page.fill("#search", "Male")
    page.click("#offers button")
    assert count(page) == men.sum()
    page.select_option("#add-filter", label="age")
    page.get_by_label("Test for age").select_option("is below")
    page.get_by_label("Value of age").fill("30")
    page.get_by_label("Value of sex").select_option("Female")
    passing = (~men & (DATA.age < 30)).to_numpy()
    assert count(page) == passing.sum()
    best = DATA.index[passing][CHANCES[passing, 0].argmax()]
    assert page.inner_text("#list span >> nth=0") == best
    page.get_by_label("Remove the filter on age").click()
    assert count(page) == (~men).sum()
    page.get_by_text("Show more").click()
    assert page.locator("#list [data-row]").count() == 200
    assert not page.is_visible("#outside")
    page.fill("#search", DATA.index[men][0])
    assert page.is_visible("#outside")


def add_sex_filter(page):
    page.select_option("#add-filter", label="sex")
    page.get_by_label("Value of sex").select_option("Male")


def test_no_order_of_actions_drops_a_filter(visit, census):
    old, men = DATA.age > 60, DATA.sex == "Male"
    page = visit(census)
    page.fill("#search", "age > 60")
    add_sex_filter(page)
    assert count(page) == (old & men).sum()

    page = visit(census)
    add_sex_filter(page)
    page.fill("#search", "age > 60")
    page.get_by_label("Value of sex").select_option("Female")
    assert count(page) == (old & ~men).sum()
    page.get_by_label("Remove the filter on sex").click()
    assert count(page) == old.sum()
    page.evaluate("location.hash = 'row=10002'")
    page.wait_for_function("document.getElementById('search').value == '10002'")
    page.fill("#search", "")
    assert count(page) == old.sum()

    page = visit(census)
    page.fill("#search", "age > sixty")
    add_sex_filter(page)
    assert "Write a number" in page.inner_text("#found")
    page.fill("#search", "100")  # Part of many labels.
    page.get_by_label("Value of sex").select_option("Female")
    listed = page.locator("#list span:first-child").all_inner_texts()
    assert {*listed} == {*DATA.index[DATA.index.str.contains("100") & ~men]}


PEOPLE = {
    "Priya Davis": ["priya davis", "PRIYA\u00a0 DAVIS", "priya_davis"],
    "María": ["Maria", "mari\u0301a", "Ｍａｒｉａ"],
    "O'Brien": ["O’Brien", "o´brien"],
    "D’Arcy": ["d'arcy"],
    "Anne–Marie": ["Anne-Marie", "anne marie", "Anne - Marie"],
    "Łukasz Groß": ["lukasz gross"],
    "İpek Işık": ["ipek isik"],
    "Οδυσσέας": ["ΟΔΥΣΣΕΑΣ"],
    "\u200fID‑7": ["id-7"],
    "José": ["José", "Jose\u0301"],
    "Jose": ["Jose"],
    "-5": ["−5"],
    "1.5": [],
}
# What is typed, and the labels that are offered but not picked.
OFFERS = {
    "jose": {"José", "Jose"},
    "OBrien": {"O'Brien"},
    "Davis, Priya": {"Priya Davis"},
    "5": {"-5", "1.5"},
    "15": {"1.5"},
}


def test_a_label_is_found_however_it_is_typed_and_never_another(visit, tmp_path):
    towns = np.resize(["São Paulo", "Köln"], len(PEOPLE))
    data = pd.DataFrame({"Città": towns}, [*PEOPLE])
    e = explained(data, np.ones(data.shape))
    page = visit(quickly(e, tmp_path))
    for label, spellings in PEOPLE.items():
        for typed in spellings:
            page.fill("#search", typed)
            assert page.text_content("#chosen") == f"Row {label}", typed
    for typed, offered in OFFERS.items():
        page.fill("#search", typed)
        listed = page.locator("#list span:first-child").all_inner_texts()
        assert {*listed} == offered and not receipt(page), typed
    page.fill("#search", "citta = sao paulo")
    assert count(page) == (towns == "São Paulo").sum()

    page = visit(quickly(e, tmp_path, rows=["José"]), "#row=Jose")
    assert page.locator("#list [data-row]").count() == 1 and not receipt(page)


TABLE = pd.DataFrame(np.random.default_rng(3).normal(size=(40, 2)), columns=[*"ab"])
RANKS = np.digitize(TABLE.a + TABLE.b / 2, [-0.3, 0.8])
ALL_ENDS = """() => [...document.querySelectorAll("#list button")].map((button) => {
  button.click();
  return [...document.querySelectorAll("#waterfall .total")].map((line) =>
    [".name", ".amount"].map((part) => line.querySelector(part).textContent));
})"""


def in_brackets(name):
    found = re.search(r"\(\D*([\d.]+)", name)
    return found and float(found[1])


@pytest.mark.parametrize(
    ("model", "y", "output", "factor"),
    [
        (LogisticRegression(), RANKS, "raw", 1),
        (LogisticRegression(), RANKS, "probability", 100),
        (LogisticRegression(), RANKS > 1, "raw", 1),
        (LogisticRegression(), RANKS > 1, "probability", -1),
        (PoissonRegressor(alpha=0), RANKS, "raw", 1),
    ],
)
def test_the_ends_move_with_the_bars_from_a_true_average(
    visit, tmp_path, model, y, output, factor
):
    e = sb.explain(model.fit(TABLE, y), TABLE, output=output) * factor
    several = e.output_names is not None
    page = visit(quickly(e, tmp_path), "#class=class+1" * several)
    page.select_option("#order", "table")
    chances = hasattr(model, "predict_proba")
    truth = 100 * model.predict_proba(TABLE)[:, 1] if chances else model.predict(TABLE)
    for own, (base, end) in zip(truth, page.evaluate(ALL_ENDS), strict=True):
        said_base, said_end = in_brackets(base[0]), in_brackets(end[0])
        rounding = 0.5 if chances else 0.005
        assert said_base is None or abs(said_base - truth.mean()) <= rounding
        assert said_end is None or abs(said_end - own) <= rounding
        # A softmax score's chance need not move with it, and a negated one never does.
        moves_along = factor > 0 and not (several and output == "raw")
        assert (said_end is not None) == moves_along
    assert ("chance" in page.inner_text("#verdict")) == (chances and factor > 0)


def test_the_predicted_class_is_the_models_own(visit, tmp_path):
    model = FixedThresholdClassifier(LogisticRegression(), threshold=0.1)
    model.fit(TABLE, np.where(RANKS > 1, "late", "early"))
    page = visit(quickly(sb.explain(model, TABLE, TABLE[:3]), tmp_path))
    page.fill("#search", "Predicted class = late")
    listed = page.locator("#list span:first-child").all_inner_texts()
    assert {*map(int, listed)} == {*np.flatnonzero(model.predict(TABLE) == "late")}
    assert len(listed) > (model.predict_proba(TABLE)[:, 1] > 0.5).sum()


def test_the_row_outlives_a_sort_a_class_a_section_and_a_reload(visit, census):
    page = visit(census)
    page.click("#list button >> nth=5")
    row = np.argsort(-CHANCES[:, 0])[5]
    page.select_option("#order", "low")
    page.select_option("#output", index=1)
    page.click("#classes button >> nth=2")
    page.click("nav a >> nth=0")
    before = receipt(page)
    assert before[1:-1] == expected(E[row, :, 2], 4)
    assert page.get_attribute("#link", "href") == "#" + page.url.partition("#")[2]
    page.reload()
    page.wait_for_selector("#chosen")
    assert receipt(page) == before and page.input_value("#output") == CLASSES[2]
    assert 0 < page.locator("#chosen").bounding_box()["y"] < 400


def test_a_link_to_what_is_not_there_says_so(visit, census):
    page = visit(census, f"#row={quote(MARKUP)}&class=stays")
    assert page.inner_text("#chosen") == f"Row {MARKUP}"
    for address in ("row=2454", "row=10000&class=other", "row=twin&nth=3"):
        page.evaluate(f"location.hash = '{address}'")
        page.wait_for_selector("#row", state="hidden")
        assert re.match("No row|This file has no", page.inner_text("#found"))
        page.fill("#search", "10000")


def test_others_open_and_the_bars_follow_the_amounts(visit, census):
    page = visit(census, "#row=10000")
    page.click("#waterfall button")
    lines = receipt(page)[1:-1]
    assert lines.pop(3)[0] == "5 others"
    assert sorted(lines) == sorted(expected(E[0, :, 0], None))
    bars = [bar.bounding_box() for bar in page.locator("#waterfall .bar").all()[:2]]
    first, second = (abs(step.value) for step in steps(E[0, :, 0], 4)[:2])
    assert bars[0]["width"] * second / first == pytest.approx(bars[1]["width"], abs=1.5)
    page.click("#ranking button >> nth=0")
    assert page.locator("#ranking .line:visible").count() == 9


def test_a_row_prints_on_one_page_with_the_title_and_the_key(visit, census):
    assert pages(visit(census)) > 1  # No row has been chosen.
    page = visit(census, "#row=10000")
    assert pages(page) == pages(page, "Letter") == 1
    page.emulate_media(media="print")
    printed = page.inner_text("body")
    wanted = MARKUP, "Row 10000", "raises the prediction", "Compared with what", "Two"
    assert all(words in printed for words in wanted)
    assert "Which features" not in printed and not page.is_visible("#list")


def test_the_longest_row_prints_on_one_page(visit, tmp_path):
    e = named([f"{'a long name ' * 12}{j}" for j in range(70)], rows=2)
    page = visit(quickly(e, tmp_path, max_display=30, notes="Some words. " * 120))
    page.click("#waterfall button")
    assert pages(page) == pages(page, "Letter") == 1
    page.evaluate("window.print = () => {}")
    page.click("#print-all")
    assert pages(page) > 2
    assert pages(page) == 1


def test_names_values_and_the_authors_words_stay_text(visit, census):
    page = visit(census)
    page.fill("#search", f"{MARKUP} = <b>bold</b>")
    page.press("#search", "Enter")
    page.click("#waterfall button")
    assert f"{MARKUP} = <b>bold</b>" in page.inner_text("#waterfall")
    assert page.title() == page.inner_text("h1") == MARKUP
    assert page.inner_text("#outcome strong") == MARKUP
    assert page.locator("#notes p").all_inner_texts() == [MARKUP, "One\nTwo"]
    assert page.locator("b, i, img[src=x]").count() == 0


def test_cohorts_have_their_own_means(visit, census):
    page = visit(census, f"#class={quote(CLASSES[1])}")
    women = (DATA.sex == "Female").to_numpy()
    cells = page.locator("#cohorts td:visible").all_inner_texts()[:3]
    assert cells == [
        "Female",
        f"{women.sum():,} rows",
        f"{CHANCES[women, 1].mean():.1%}",
    ]
    block = page.locator("#cohorts figure:visible").first
    values = VALUES[
        women, DATA.columns.get_loc(block.locator("figcaption").inner_text()), 1
    ]
    texts = block.locator(".amount").all_inner_texts()[2:4]
    found = [float(text.replace("−", "-")) for text in texts]
    assert found == pytest.approx([np.abs(values).mean(), values.mean()], abs=0.0005)


def test_chosen_rows_are_the_only_ones_in_the_file(visit, tmp_path):
    page = visit(quickly(E[:, :, 0], tmp_path, rows=["10004", "ab"]), "#row=10000")
    assert "No row in this file" in page.inner_text("#found") and not receipt(page)
    assert "2 of the 2,500 rows" in page.inner_text("#held")
    page.fill("#search", "")
    assert count(page) == 2 and "chance" not in page.inner_text("#verdict")
    assert not visit(quickly(E[:5], tmp_path, rows=[])).is_visible("#rows")


def test_any_column_reads_as_in_the_plot_and_finds_its_own_row(visit, tmp_path):
    data = pd.DataFrame(COLUMNS, [0.1 + 0.2, 0.3, 1e-9, 2.0, -1.5, np.nan])
    e = explained(data, np.tile(np.arange(len(COLUMNS), 0, -1), (6, 1)))
    page = visit(quickly(e, tmp_path, max_display=30))
    for row, label in enumerate(["0.30000000000000004", "0.3", "0.000000001", "2"]):
        page.fill("#search", label)
        assert receipt(page)[1:-1] == (lines := expected(e[row], 30))
    for text, _ in lines:
        page.fill("#search", text)
        assert "2" in page.locator("#list span:first-child").all_inner_texts(), text


@pytest.mark.parametrize("form", ["array", "reordered"])
def test_each_amount_stands_beside_its_own_column(visit, tmp_path, form):
    table = pd.DataFrame(np.random.default_rng(1).normal(size=(40, 4))).add_prefix("x")
    model = DecisionTreeRegressor(random_state=0).fit(table, table @ [4, 3, 2, 1])
    rows, background_rows = table[:3], table[-5:]
    given = rows.to_numpy() if form == "array" else rows.iloc[:, [2, 0, 3, 1]]
    e = sb.explain(model, given, background_rows)
    found = brute_force(model.predict, rows, background_rows)
    truth = np.hstack([found[name] for name in table])
    lines = receipt(visit(quickly(e, tmp_path, rows=[2, 1]), "#row=2"))[1:-1]
    write = number_format(truth[2])
    names = (f"{name} = {value_text(x)}" for name, x in rows.iloc[2].items())
    amounts = (write(value, signed=True) for value in truth[2].round(12))
    assert dict(lines) == dict(zip(names, amounts, strict=True))


def test_a_small_prediction_keeps_its_digits_and_a_group_says_so(visit, tmp_path):
    data = pd.DataFrame({"place": ["Korea, Seoul", "Korea, Busan"]})
    e = explained(data, [[0.012], [2400]], groups={"place": ["land", "city"]})
    page = visit(quickly(e, tmp_path))
    assert page.locator("#list .amount").all_inner_texts()[1] == "0.512"
    page.fill("#search", "city = Seoul")
    assert "inside the group place" in page.inner_text("#found")


def test_log_odds_are_said_as_a_chance(visit, tmp_path):
    scores = np.array([[-3.553], [1.5], [-9], [0.01]])
    details = {"output": "late", "other_class": "in time"}
    e = explained(pd.DataFrame(scores), scores, 0.0, scale="log-odds", details=details)
    page = visit(quickly(e, tmp_path))
    chances = ["a 3%", "an 82%", "a less than 0.1%", "a 50.2%"]
    for row, chance in enumerate(chances):
        page.fill("#search", str(row))
        assert f"{chance} chance of late" in page.inner_text("#verdict")
        assert page.inner_text(".predicted strong") == ["in time", "late"][row % 2]


@pytest.mark.parametrize(
    "e",
    [
        named(["a", "b", "c"], rows=2, unit=2e6, base=3.5e8),
        named(["a", "b"], rows=2, unit=0.0),
        named([*"abcd"], rows=2)[:, :2],
        named([*map(str, range(3000))], rows=2)[:, ::-1],
        replace(named(["a"], rows=2), stderr=np.full((2, 1), np.nan)),
    ],
    ids=["huge", "zeros", "some features", "wide", "unknown errors"],
)
def test_awkward_numbers_read_as_in_the_plot(visit, tmp_path, e):
    assert receipt(visit(quickly(e, tmp_path), "#row=1"))[1:-1] == expected(e[1], 10)


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    rows = pd.DataFrame({"a": [2, 0], "b": [1, 1], "c": [3, 5]})
    i = sb.explain_interactions(lambda t: t.b + t.a * t.c, rows, 0 * rows[:1])
    return sb.report(i, tmp_path_factory.mktemp("pairs") / "report.html")


def test_interactions_show_their_pairs_and_every_picture_loads(visit, pairs):
    page = visit(pairs, "#row=0")
    assert page.inner_text("#pairs .ledger").split() == ["a", "×", "c", "3.00"]
    assert "a × c (+6.00)." in page.inner_text("#together")
    images = page.locator("img:visible")
    widths = images.evaluate_all("all => all.map(i => i.naturalWidth)")
    assert len(widths) == 5 and min(widths) > 0
    assert (widths[0] < 1000) == (page.viewport_size["width"] < 600)
