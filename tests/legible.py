"""What a figure really draws, and whether it can be read."""

import itertools

import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text


def painted(figure):
    """Each text that is really drawn, with its box."""
    drawn_texts, original = {}, Text.draw

    def record(text, renderer):
        original(text, renderer)
        if text.get_visible() and text.get_text():
            drawn_texts[text] = text.get_window_extent(renderer)

    canvas = FigureCanvasAgg(figure)
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        figure.set_layout_engine("none")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Text, "draw", record)
        canvas.draw()
    return drawn_texts


def assert_legible(figure):
    boxes = painted(figure)
    assert len(boxes) > 2
    page = figure.bbox.padded(1)
    for text, box in boxes.items():
        assert page.contains(*box.min) and page.contains(*box.max), f"{text} is clipped"
    level = [text for text in boxes if text.get_rotation() % 90 == 0]
    for a, b in itertools.combinations(level, 2):
        assert not boxes[a].padded(-1).overlaps(boxes[b]), f"{a} overlaps {b}"


def labels(ticks):
    return [tick.get_text() for tick in ticks]
