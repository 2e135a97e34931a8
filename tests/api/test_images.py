"""Images: their regions, their fills, and the kinds of batch that a model is given."""

import numpy as np
import pandas as pd
import pytest
from brute import assert_values, brute_force
from PIL import Image

import shapbook as sb
from shapbook.inputs.regions import grid
from shapbook.methods.agnostic.cached import MAX_REPEATS

RNG = np.random.default_rng(0)
PHOTO = RNG.integers(1, 255, (18, 24, 3)).astype(np.uint8)
# Numbered in no order, with gaps, and so that 10 sorts after 9.
LABELS = RNG.choice([10, -1, 9, 300, 0], size=(18, 24))


def bent(batch):
    cells = np.array([np.asarray(image, float).ravel() for image in batch])
    weights = np.random.default_rng(1).normal(size=(cells.shape[1], 2))
    return np.sin(cells @ weights / 2000)


@pytest.mark.parametrize(
    "image",
    [PHOTO, PHOTO[..., 0], PHOTO[..., :1], PHOTO.astype("f4"), PHOTO.astype("i2") - 99],
    ids=["colour", "grey", "one channel", "floats", "signed"],
)
@pytest.mark.parametrize("fill", ["number", "mean", "image"])
def test_values_sit_on_their_regions(image, fill):
    mean = image.mean(axis=(0, 1), dtype=float)
    mean = (mean if image.dtype.kind == "f" else mean.round()).astype(image.dtype)
    blank = {"number": 7, "mean": mean, "image": image[::-1]}[fill]
    numbers = [-1, 0, 9, 10, 300]

    def function(table):
        masks = (
            np.isin(LABELS, np.compress(kept, numbers)) for kept in table.to_numpy()
        )
        return bent(
            [
                np.where(m.reshape(m.shape + (1,) * (image.ndim - 2)), image, blank)
                for m in masks
            ]
        )

    def model(batch):
        assert batch.dtype == image.dtype and batch.shape[1:] == image.shape
        return bent(batch)

    row = pd.DataFrame([[True] * 5], columns=[f"region {n}" for n in numbers])
    fill_option = "mean" if fill == "mean" else blank
    (e,) = sb.explain_image(model, [image], regions=LABELS, fill=fill_option)
    assert e.feature_names == list(row)
    assert_values(e, brute_force(function, row, ~row), 1e-7)


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA", "CMYK", "F", "I;16"])
def test_a_pil_image_arrives_as_it_was(mode):
    image, seen = (
        Image.fromarray(PHOTO[..., 0] if mode in ("F", "I;16") else PHOTO).convert(
            mode
        ),
        [],
    )
    image.info["exif"] = b"which way up"

    def model(batch):
        seen.extend(batch)
        return bent(batch)

    (e,) = sb.explain_image(model, image, regions=4)
    assert seen[0].mode == mode and e.values.any()
    assert seen[0].tobytes() == image.tobytes()
    assert all(one.info["exif"] == b"which way up" for one in seen)
    assert len({one.tobytes() for one in seen}) == len(seen) - MAX_REPEATS == 16


@pytest.mark.parametrize(
    ("shape", "read"),
    [
        ((4, 32, 20), (32, 20, 4)),
        ((1, 8, 8), (8, 8, 1)),
        ((13, 32, 32), (32, 32, 13)),
        ((32, 32, 200), (32, 32, 200)),
        ((20, 30, 6), (20, 30, 6)),
        ((2, 4, 3), (2, 4, 3)),
    ],
)
def test_the_channels_are_not_cut_into_regions(shape, read):
    (e,) = sb.explain_image(bent, [np.ones(shape)], regions=2, fill=0)
    assert e.details["image"].shape == read


@pytest.mark.parametrize(("mode", "blended"), [("P", "RGB"), ("1", "L")])
def test_a_palette_is_resolved_only_if_the_model_cannot_tell(mode, blended):
    image = Image.fromarray(PHOTO).convert(mode)

    def in_colour(batch):
        return bent([one.convert("RGB") for one in batch])

    (e,) = sb.explain_image(in_colour, image, regions=4)
    (same,) = sb.explain_image(in_colour, image.convert(blended), regions=4)
    np.testing.assert_allclose(e.predictions, in_colour([image]))
    np.testing.assert_allclose(e.values, same.values)
    with pytest.raises(ValueError, match=r"np.array\(image\)"):
        sb.explain_image(bent, image, regions=4)
    (e,) = sb.explain_image(bent, [np.array(image)], regions=4, fill=0)
    np.testing.assert_allclose(e.predictions, bent([image]))


def test_channels_in_doubt_are_settled_by_the_regions():
    bands = RNG.random((13, 18, 24))
    with pytest.raises(ValueError, match="first or last"):
        sb.explain_image(bent, [bands])
    (e,) = sb.explain_image(
        lambda batch: batch.sum(axis=(1, 2, 3)), [bands], regions=LABELS, fill=0
    )
    sums = [bands[:, number == LABELS].sum() for number in np.unique(LABELS)]
    np.testing.assert_allclose(e.values[0], sums)


def test_three_planes_are_what_the_model_takes_them_for():
    planes = RNG.random((3, 18, 24))
    (e,) = sb.explain_image(lambda b: b.sum(axis=(1, 2, 3)), planes, regions=2)
    np.testing.assert_allclose(e.predictions, planes.sum())
    grey = sb.explain_image(lambda b: np.einsum("nhw->n", b), planes, regions=2)
    np.testing.assert_allclose([e.predictions[0] for e in grey], planes.sum((1, 2)))
    with pytest.raises(ValueError, match="one image or a batch"):
        sb.explain_image(bent, planes)


def test_batches_and_lists_and_other_sizes():
    batch = np.stack([PHOTO, PHOTO[::-1]])
    usual = sb.explain_image(bent, batch, regions=4)
    listed = sb.explain_image(
        bent, [PHOTO[:9], batch[1]], regions=[grid(9, 24, 2), grid(18, 24, 4)]
    )
    np.testing.assert_allclose(listed[1].values, usual[1].values, atol=1e-12)
    (alone,) = sb.explain_image(bent, PHOTO, regions=4)
    first = sb.explain_image(
        lambda b: bent(np.moveaxis(b, 1, 3)), np.moveaxis(batch, 3, 1), regions=4
    )
    for e in (alone, first[0]):
        np.testing.assert_allclose(e.values, usual[0].values, atol=1e-12)
    assert len(sb.explain_image(bent, batch[..., 0], regions=2)) == 2
    assert sb.explain_image(bent, []) == []


@pytest.mark.parametrize("shape", [(224, 224), (600, 512), (8, 8), (30, 900), (1, 200)])
@pytest.mark.parametrize("count", [1, 4, 10, 49])
def test_a_grid_has_about_as_many_regions_as_asked(shape, count):
    sizes = np.bincount(grid(*shape, count).ravel())
    assert 0.8 * count <= len(sizes) <= 1.25 * count and sizes.max() <= 4 * sizes.min()


def test_the_defaults_are_modest_and_a_region_like_its_fill_is_free():
    sizes = []

    def model(batch):
        sizes.append(len(batch))
        return np.tanh(batch[:, ::40, ::40].mean(axis=(1, 2, 3)) - 0.4)

    image = RNG.random((280, 280, 3), np.float32)
    (e,) = sb.explain_image(model, [image], regions=49)
    assert e.shape == (1, 49) and 900 < sum(sizes) <= 1024 and max(sizes) == 17
    image[40:] = 0
    (e,) = sb.explain_image(model, [image], fill=0)
    assert e.details["counts"] == {"model_rows": 2**7} and not e.values[0, 7:].any()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"images": "cat.png"}, "PIL.Image.open"),
        ({"images": ["cat.png"]}, "Image 0 must be"),
        ({"images": PHOTO[:8, :8]}, "one image or a batch"),
        ({"images": [PHOTO * np.nan]}, "needs a number as its fill"),
        ({"regions": 0}, "from 1 to 10,000"),
        ({"regions": LABELS.T}, r"shape \(18, 24\)"),
        ({"regions": LABELS / 2}, "integers"),
        ({"regions": [LABELS] * 2}, "2 arrays, for 1"),
        ({"fill": "black"}, "fill must be"),
        ({"fill": 0.5}, "holds uint8"),
        ({"fill": 300}, "holds uint8"),
        ({"fill": (1, 2)}, "fill has the shape"),
        ({"fill": PHOTO[1:]}, "fill has the shape"),
        ({"hierarchy": "auto"}, "is for texts"),
    ],
)
def test_a_mistake_is_named(options, words):
    with pytest.raises((TypeError, ValueError), match=words):
        sb.explain_image(pytest.fail, **{"images": [PHOTO]} | options)


def test_the_picture_colours_the_right_pixels_also_after_saving(tmp_path):
    def model(batch):
        score = batch[:, LABELS == 10].mean(axis=1) - batch[:, LABELS == 9].mean(axis=1)
        return np.c_[-score - 1, score]

    image = np.ones((18, 24))
    (e,) = sb.explain_image(model, [image], regions=LABELS, fill=0)
    image[:] = 5
    sb.save(e, tmp_path / "e.shapbook")
    e = sb.load(tmp_path / "e.shapbook")
    assert (e.details["image"] == 1).all()
    ax = sb.plots.image(e[:, ::-1])
    red, _, blue = np.moveaxis(ax.images[0].get_array(), 2, 0)
    assert (np.sign((red - blue).round(2)) == (LABELS == 10) * 1 - (LABELS == 9)).all()
    assert "y1" in ax.get_xlabel()
    with pytest.raises(TypeError, match=r"es\[0\]"):
        sb.plots.image([e])
