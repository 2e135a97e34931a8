"""The toys, played by keyboard in Chromium, against the library's numbers."""

import re
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest

import shapbook as sb
from shapbook.games.game import all_coalitions
from shapbook.games.sampling import walk_orders
from shapbook.teaching import toys

pytestmark = pytest.mark.browser

GAME = sb.Game.from_table(files("shapbook") / "data" / "four-workers.csv")
X = pd.DataFrame({"a": [1], "b": [5], "c": [9], "d": [6]})
# In another order of columns than X, and with labels that are not positions.
ROWS = pd.DataFrame(
    [[1, 3, 2, 0], [8, 1, 4, 2], [3, 5, 0, 4], [0, -2, 7, 0.5]],
    columns=list("dcba"),
    index=[30, 20, 10, 0],
)
MARKUP = '</script><img src=x onerror="document.title=1">"&amp;'


def model(rows):
    return 15 * rows["a"] + rows["b"] * rows["c"]


def numbers(text):
    found = re.findall(r"-?\d+(?:\.\d+)?", text.replace("−", "-"))
    return [float(number) for number in found]


def shown(page):
    """The numbers at the end of each line of the chart."""
    return np.array([numbers(t) for t in page.locator(".number").all_inner_texts()])


def printed(expected):
    """Equal, to the two decimals that a toy prints."""
    return pytest.approx(np.asarray(expected, dtype=float), abs=0.005 + 1e-9)


def press(page, name, role="button", key="Enter"):
    page.get_by_role(role, name=name, exact=True).press(key)


@pytest.fixture(params=[1280, 340], ids=["desktop", "phone"])
def play(request, browser):
    size = {"width": request.param, "height": 800}
    page, faults = browser.new_page(viewport=size, offline=True), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda sent: faults.append(sent.url))

    def play(*shown):
        page.set_content("<!doctype html>" + "".join(toy.html for toy in shown))
        return page

    yield play
    assert page.evaluate("document.documentElement.scrollWidth") <= request.param
    assert not faults
    page.close()


def test_typed_profits_give_their_shapley_values(play):
    page = play(toys.profits(GAME))
    assert shown(page).ravel().tolist() == [7, 12, 15.5, 25.5]
    rng, worths = np.random.default_rng(0), {}
    for label in page.locator(".worths label").all_inner_texts():
        team = frozenset(label.split(", ")) - {"nobody"}
        worths[team] = round(rng.normal(0, 50), 1)
        page.keyboard.press("Tab")
        page.keyboard.type(str(worths[team]))
    edited = sb.Game(GAME.players, worths.get)
    assert shown(page).ravel() == printed(sb.shapley(edited))

    page.get_by_label("Bob", exact=True).fill("")
    assert shown(page).size == 0
    assert "needs a number" in page.get_by_role("status").inner_text()
    press(page, "Start again")
    assert shown(page).ravel().tolist() == [7, 12, 15.5, 25.5]


def test_each_order_shows_its_subtractions(play):
    page = play(toys.arrivals(GAME, ["Alice", "Charlie", "Dave", "Bob"]))

    def order():
        names = [t.strip("↑↓\n ") for t in page.locator(".name").all_inner_texts()]
        rooms = np.array([GAME.worth(names[:k]) for k in range(5)])
        assert shown(page) == printed(np.c_[rooms[1:], rooms[:-1], np.diff(rooms)])
        return names

    assert order() == ["Alice", "Charlie", "Dave", "Bob"]
    press(page, "Bob earlier")
    assert order() == ["Alice", "Charlie", "Bob", "Dave"]
    for _ in range(3):  # The focus follows Bob, who stops at the front.
        page.keyboard.press("Space")
    assert order() == ["Bob", "Alice", "Charlie", "Dave"]
    press(page, "Reverse")
    assert order() == ["Dave", "Charlie", "Alice", "Bob"]
    press(page, "Shuffle")
    assert sorted(order()) == list(GAME.players)


def test_the_poll_is_the_mean_of_its_orders_and_closes_in(play):
    page, places = play(toys.poll(GAME)), []
    assert all("± ?" in t for t in page.locator(".number").all_inner_texts())
    for _ in range(30):
        said = page.get_by_role("status").inner_text()
        order = said.partition("was ")[2].strip(".").split(", ")
        places.append([order.index(player) for player in GAME.players])
        seen = page.locator(".number").all_inner_texts()
        press(page, "Add 1")
    adds = pd.DataFrame(walk_orders(GAME, np.array(places), np.array([0.0, 60.0])))
    for text, mean, error in zip(seen, adds.mean(), adds.sem(), strict=True):
        assert numbers(text) == printed([mean, error] if error else [mean])

    for _ in range(20):
        press(page, "Add 1000")
    values, errors = shown(page).T
    assert (errors < 0.07).all()
    assert (np.abs(values - sb.shapley(GAME)) < 6 * errors).all()


def test_every_setting_of_the_switches_shows_its_mixed_rows(play):
    page = play(toys.switches(model, X, ROWS, ["a", "c"]))
    assert page.get_by_role("status").inner_text().startswith("f(1, ?, 9, ?)")
    for present in all_coalitions(4):
        for box, on in zip(page.get_by_role("checkbox").all(), present, strict=True):
            if box.is_checked() != on:
                box.press("Space")
        mixed = ROWS[X.columns].assign(**X.iloc[0][present])
        cells = numbers(" ".join(page.locator(".toy td").all_inner_texts()))
        assert cells == printed(np.c_[mixed, model(mixed)].ravel())
        mean = numbers(page.get_by_role("status").inner_text())[-1]
        assert mean == printed(sb.explain(model, X, mixed).base_values.item())


def test_every_choice_of_background_shows_what_explain_gives(play):
    page = play(toys.backgrounds(model, X, ROWS, [30, 20, 10]))
    assert shown(page).ravel().tolist() == [33.33, -15, 19.33, 22.33, 0, 60]
    for ticked in all_coalitions(4):
        for label, on in zip(ROWS.index, ticked, strict=True):
            box = page.get_by_role("checkbox", name=str(label), exact=True)
            if box.is_checked() != on:
                box.press("Space")
        if not ticked.any():
            assert shown(page).size == 0
            continue
        e = sb.explain(model, X, ROWS[ticked])
        steps = np.r_[e.base_values, e.values[0], e.predictions]
        assert shown(page).ravel() == printed(steps)
        bars = [bar.bounding_box()["width"] for bar in page.locator(".track *").all()]
        lengths = np.abs(e.values[0])
        assert bars[1:5] == pytest.approx(lengths * max(bars) / lengths.max(), abs=2.1)


def every_toy(name):
    game = sb.Game([name, "Ben"], len)
    x, rows = pd.DataFrame({name: [name]}), pd.DataFrame({name: ["?"]}, index=[name])
    return [
        toys.profits(game),
        toys.arrivals(game, game.players),
        toys.poll(game),
        toys.switches(lambda rows: rows[name].str.len(), x, rows),
        toys.backgrounds(lambda rows: rows[name].str.len(), x, rows, [name]),
    ]


def test_names_stay_text_and_toys_share_a_page(play):
    page = play(*every_toy(MARKUP))
    assert [MARKUP in t for t in page.locator(".toy").all_inner_texts()] == [True] * 5
    assert page.locator("img").count() == 0
    assert not page.locator("table.dataframe").first.is_visible()


def test_without_scripts_the_still_shows(browser):
    page = browser.new_page(java_script_enabled=False)
    page.set_content(toys.backgrounds(model, X, ROWS, [30, 20, 10]).html)
    assert numbers(page.locator("table").inner_text()) == [
        33.33,
        -15,
        19.33,
        22.33,
        0,
        60,
    ]
    page.close()


def test_a_framed_report_works_and_keeps_its_links(play, tmp_path):
    path = sb.report(sb.explain(model, X, ROWS), tmp_path / "report.html")
    frame = play(toys.framed(path, MARKUP)).frame_locator("iframe")
    frame.locator("#waterfall .line").first.wait_for()
    assert frame.locator("html").evaluate("document.baseURI") == "about:srcdoc"


def test_a_chosen_label_that_several_rows_share_is_refused():
    with pytest.raises(ValueError, match="chosen has 30, a label that several share"):
        toys.backgrounds(model, X, ROWS.set_axis([30, 20, 30, 0]), [30])
