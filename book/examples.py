"""The reference's examples. `tools/reference.py` runs each cell by itself.

A cell prints, or draws. One that draws opens with `# alt:` and what its picture shows.
One that needs Spark is not run: it ends with `# prints:` and its output, to which
tests/spark holds it.
"""
# ruff: noqa: E402

# %% sb.explain
from sklearn.ensemble import GradientBoostingRegressor

import shapbook as sb

penguins = sb.datasets.penguins().dropna()
X = penguins[["bill_length_mm", "bill_depth_mm", "flipper_length_mm"]]
model = GradientBoostingRegressor(random_state=0).fit(X, penguins["body_mass_g"])

e = sb.explain(model, X[:3], background=X)
print(e.to_frame().round())
print(
    f"Row 0: {e.base_values[0]:.0f} {e.values[0].sum():+.0f} = {e.predictions[0]:.0f}"
)

# %% sb.Explainer
import pandas as pd

import shapbook as sb

flats = pd.DataFrame({"area": [40, 60, 80], "floor": [1, 5, 3]})
explainer = sb.Explainer(lambda t: 10 * t.area + 20 * t.floor, background=flats)

for request in [{"area": 50, "floor": 4}, {"area": 90, "floor": 0}]:
    print(explainer(request).values)

# %% sb.Explanation
import pandas as pd

import shapbook as sb

flats = pd.DataFrame({"area": [40, 60, 80], "floor": [1, 5, 3]})
e: sb.Explanation = sb.explain(lambda t: 10 * t.area + 20 * t.floor, flats, flats)

print(e.feature_names)
print(e[:2, "floor"].to_frame())  # Two rows, and one feature.
print(e.importance().round(1).to_dict())

# %% sb.explain_interactions
from sklearn.ensemble import GradientBoostingRegressor

import shapbook as sb

penguins = sb.datasets.penguins().dropna()
X = penguins[["bill_length_mm", "bill_depth_mm", "flipper_length_mm"]]
model = GradientBoostingRegressor(random_state=0).fit(X, penguins["body_mass_g"])

print(sb.explain_interactions(model, X).importance().round())

# %% sb.Interactions
import pandas as pd

import shapbook as sb

flats = pd.DataFrame({"area": [40, 60, 80], "floor": [1, 5, 3]})
i: sb.Interactions = sb.explain_interactions(lambda t: t.area * t.floor, flats, flats)

print(i.values[0].round(1))
print(i[0].explanation().to_frame().round(1))

# %% sb.explain_text
import shapbook as sb


def mood(texts):
    return [("good" in text) * (-3 if "not" in text else 2) for text in texts]


for e in sb.explain_text(mood, ["It is good.", "Not bad, but not good."]):
    print(e.to_frame().round(1))


def overlap(pairs):
    return [len({*p["text"].split()} & {*p["text_pair"].split()}) for p in pairs]


(e,) = sb.explain_text(overlap, {"text": "who won", "text_pair": "Ann won"})
print(e.to_frame().round(1))

# %% sb.explain_generation
import shapbook as sb


def log_probability(prompts, answer):
    """In place of a language model: an answer is likelier if the prompt has it."""
    return [-0.1 if answer in prompt else -6.1 for prompt in prompts]


passages = ["Ada moved to Oslo.", "Bo keeps bees.", "Ada likes Oslo."]
template = "{context}\n\nWhere is Ada? "
e = sb.explain_generation(log_probability, passages, template=template, answer="Oslo")
print(e.to_frame().round(1))

# %% sb.explain_image
import numpy as np

import shapbook as sb


def top_heavy(batch):
    return batch[:, :4].mean(axis=(1, 2)) - batch[:, 4:].mean(axis=(1, 2))


(e,) = sb.explain_image(top_heavy, [np.tri(8)], regions=4, fill=0)
print(e.to_frame().round(2))

# %% sb.plots.text
import shapbook as sb

es = sb.explain_text(lambda ts: [t.count("o") for t in ts], ["Not too bad", "So good"])
print(sb.plots.text(es))  # HTML. In Jupyter, leave out the print.

# %% sb.plots.image
# alt: A handwritten 0, with its upper regions vermilion and its lower ones blue.
from sklearn.datasets import load_digits

import shapbook as sb


def top_heavy(batch):
    return batch[:, :4].mean(axis=(1, 2)) - batch[:, 4:].mean(axis=(1, 2))


(e,) = sb.explain_image(top_heavy, load_digits().images[:1], regions=16, fill=0)
sb.plots.image(e)

# %% sb.explain_loss
import pandas as pd

import shapbook as sb

flats = pd.DataFrame({"area": [40, 60, 80], "floor": [1, 5, 3]})
rents = [400, 600, 800]
e = sb.explain_loss(lambda t: 10 * t.area + 20 * t.floor, flats, rents, flats)
print(e.to_frame().mean().round())  # Below 0, a feature helps.

# %% sb.compare
from sklearn.ensemble import GradientBoostingRegressor

import shapbook as sb

penguins = sb.datasets.penguins().dropna()
X = penguins[["bill_length_mm", "bill_depth_mm", "flipper_length_mm"]]
model = GradientBoostingRegressor(random_state=0).fit(X, penguins["body_mass_g"])

print(sb.compare(sb.explain(model, X).cohorts(penguins["species"])).round())

# %% sb.concat
from sklearn.linear_model import LinearRegression

import shapbook as sb

penguins = sb.datasets.penguins().dropna()
X = penguins[["bill_length_mm", "bill_depth_mm", "flipper_length_mm"]]
explainer = sb.Explainer(LinearRegression().fit(X, penguins["body_mass_g"]), X)

e = sb.concat(explainer(X[start : start + 100]) for start in range(0, len(X), 100))
print(e.shape)

# %% sb.shapley_interactions
import shapbook as sb

game = sb.Game(["pilot", "plane", "tourist"], lambda team: {"pilot", "plane"} <= team)
print(sb.shapley_interactions(game))

# %% sb.Masker
import pandas as pd

import shapbook as sb


class ByCity(sb.Masker):
    """Compare a flat with those in its own city."""

    def fill(self, row, present):
        return flats[flats.city == row.city.iloc[0]]


flats = pd.DataFrame({"city": ["Oslo", "Oslo", "Rome"], "area": [40, 60, 110]})
e = sb.explain(lambda t: 10 * t.area, flats, ByCity())
print(e.to_frame().assign(base=e.base_values))

# %% sb.Marginal
import pandas as pd

import shapbook as sb

flats = pd.DataFrame({"area": [40, 60, 80], "floor": [1, 5, 3]})
background = sb.Marginal(flats, weights=[2, 1, 1])  # The first row counts twice.

print(sb.explain(lambda t: 10 * t.area + 20 * t.floor, flats, background))

# %% sb.Baseline
import pandas as pd

import shapbook as sb

flats = pd.DataFrame({"area": [40, 60, 80], "floor": [1, 5, 3]})
background = sb.Baseline({"area": 50, "floor": 0})

print(sb.explain(lambda t: 10 * t.area + 20 * t.floor, flats, background))

# %% sb.Conditional
import pandas as pd

import shapbook as sb

days = pd.DataFrame({"rain": [1, 1, 0, 0], "umbrella": [1, 1, 0, 0]})

# The model reads only the rain, but an umbrella tells us just as much.
print(sb.explain(lambda t: 8 * t.rain, days[:1], sb.Conditional(days)))

# %% sb.Linked
import pandas as pd

import shapbook as sb

places = pd.DataFrame(
    {"country": ["Italy", "Italy", "Norway"], "city": ["Rome", "Bari", "Oslo"]}
)
rents = {"Italy/Rome": 900, "Italy/Bari": 600, "Norway/Oslo": 1200}


def rent(t):  # It knows no Oslo in Italy, and is never asked about one.
    return (t.country + "/" + t.city).map(rents)


print(sb.explain(rent, places, sb.Linked(places, [["country", "city"]])))

# %% sb.Gaussian
import shapbook as sb

X = sb.datasets.penguins().dropna()[["flipper_length_mm", "bill_length_mm"]]

# The model reads only the flipper. The bill goes with it, and so gets a share.
print(sb.explain(lambda t: 50 * t.flipper_length_mm, X[:2], sb.Gaussian(X)))

# %% sb.TreePaths
from sklearn.ensemble import GradientBoostingRegressor

import shapbook as sb

penguins = sb.datasets.penguins().dropna()
X = penguins[["bill_length_mm", "bill_depth_mm", "flipper_length_mm"]]
model = GradientBoostingRegressor(random_state=0).fit(X, penguins["body_mass_g"])

print(sb.explain(model, X[:3], sb.TreePaths()).to_frame().round())

# %% sb.Game
import shapbook as sb

# From a function: a vote passes with two of the three.
vote = sb.Game(["Ann", "Ben", "Cy"], lambda team: len(team) >= 2)
print(vote.worth({"Ann"}), vote.worth({"Ann", "Cy"}))

# From a table of every coalition.
shop = sb.Game.from_table({("Ann",): 10, ("Ben",): 20, ("Ann", "Ben"): 40})
print(shop.worth({"Ann", "Ben"}))

# %% sb.shapley
import shapbook as sb

# Ann has a left glove, and Ben and Cy a right one each. A pair sells for 6.
game = sb.Game(["Ann", "Ben", "Cy"], lambda team: 6 * ("Ann" in team and len(team) > 1))
print(sb.shapley(game))

# %% sb.sample_shapley
import shapbook as sb

# Thirty planes share a runway, which must be as long as the largest one needs.
game = sb.Game(range(1, 31), lambda planes: max(planes, default=0))
print(sb.sample_shapley(game, permutations=2000).tail(3).round(2))

# %% sb.banzhaf
import shapbook as sb

# Ann has a left glove, and Ben and Cy a right one each. A pair sells for 6.
game = sb.Game(["Ann", "Ben", "Cy"], lambda team: 6 * ("Ann" in team and len(team) > 1))
print(sb.banzhaf(game))  # They add up to 7.5, not 6.

# %% sb.check_axioms
import shapbook as sb

# Ann has a left glove, and Ben and Cy a right one each. A pair sells for 6.
game = sb.Game(["Ann", "Ben", "Cy"], lambda team: 6 * ("Ann" in team and len(team) > 1))

verdicts = sb.check_axioms(sb.banzhaf, game)
print(verdicts["holds"].to_dict())
print(verdicts.loc["efficiency", "counterexample"])

# %% sb.owen
import shapbook as sb

# Ann has a left glove, and Ben and Cy a right one each. A pair sells for 6.
game = sb.Game(["Ann", "Ben", "Cy"], lambda team: 6 * ("Ann" in team and len(team) > 1))
print(sb.owen(game, [["Ann", "Ben"]]))  # Ann and Ben arrive together.

# %% sb.correlated_groups
import shapbook as sb

X = sb.datasets.penguins().dropna().drop(columns="species")
groups = sb.correlated_groups(X)
print(groups)

e = sb.explain(lambda t: t.body_mass_g / t.flipper_length_mm, X[:1], X, groups=groups)
print(e.feature_names)

# %% sb.plots.waterfall
# alt: Three steps lead from the mean mass to one penguin's predicted mass.
from sklearn.ensemble import GradientBoostingRegressor

import shapbook as sb

penguins = sb.datasets.penguins().dropna()
X = penguins[["bill_length_mm", "bill_depth_mm", "flipper_length_mm"]]
model = GradientBoostingRegressor(random_state=0).fit(X, penguins["body_mass_g"])

sb.plots.waterfall(sb.explain(model, X)[0])

# %% sb.plots.force
# alt: The features of one penguin push its predicted mass along one line.
from sklearn.ensemble import GradientBoostingRegressor

import shapbook as sb

penguins = sb.datasets.penguins().dropna()
X = penguins[["bill_length_mm", "bill_depth_mm", "flipper_length_mm"]]
model = GradientBoostingRegressor(random_state=0).fit(X, penguins["body_mass_g"])

sb.plots.force(sb.explain(model, X)[0])

# %% sb.plots.bar
# alt: Three bars, of which the flipper's length has much the longest.
from sklearn.ensemble import GradientBoostingRegressor

import shapbook as sb

penguins = sb.datasets.penguins().dropna()
X = penguins[["bill_length_mm", "bill_depth_mm", "flipper_length_mm"]]
model = GradientBoostingRegressor(random_state=0).fit(X, penguins["body_mass_g"])

sb.plots.bar(sb.explain(model, X))

# %% sb.plots.beeswarm
# alt: A line of dots for each feature. Long flippers lie far to the right.
from sklearn.ensemble import GradientBoostingRegressor

import shapbook as sb

penguins = sb.datasets.penguins().dropna()
X = penguins[["bill_length_mm", "bill_depth_mm", "flipper_length_mm"]]
model = GradientBoostingRegressor(random_state=0).fit(X, penguins["body_mass_g"])

sb.plots.beeswarm(sb.explain(model, X))

# %% sb.plots.scatter
# alt: The flipper's contribution rises with its length.
from sklearn.ensemble import GradientBoostingRegressor

import shapbook as sb

penguins = sb.datasets.penguins().dropna()
X = penguins[["bill_length_mm", "bill_depth_mm", "flipper_length_mm"]]
model = GradientBoostingRegressor(random_state=0).fit(X, penguins["body_mass_g"])

sb.plots.scatter(sb.explain(model, X), "flipper_length_mm", color="bill_depth_mm")

# %% sb.plots.heatmap
# alt: A column of cells for each penguin, from the lightest to the heaviest.
from sklearn.ensemble import GradientBoostingRegressor

import shapbook as sb

penguins = sb.datasets.penguins().dropna()
X = penguins[["bill_length_mm", "bill_depth_mm", "flipper_length_mm"]]
model = GradientBoostingRegressor(random_state=0).fit(X, penguins["body_mass_g"])

sb.plots.heatmap(sb.explain(model, X))

# %% sb.plots.decision
# alt: A line for each of four penguins, from the mean weight to its predicted one.
from sklearn.ensemble import GradientBoostingRegressor

import shapbook as sb

penguins = sb.datasets.penguins().dropna()
X = penguins[["bill_length_mm", "bill_depth_mm", "flipper_length_mm"]]
model = GradientBoostingRegressor(random_state=0).fit(X, penguins["body_mass_g"])

sb.plots.decision(sb.explain(model, X[::100], X))

# %% sb.plots.interactions
# alt: A bar for each pair of the penguins' measurements, longest first.
from sklearn.ensemble import GradientBoostingRegressor

import shapbook as sb

penguins = sb.datasets.penguins().dropna()
X = penguins[["bill_length_mm", "bill_depth_mm", "flipper_length_mm"]]
model = GradientBoostingRegressor(random_state=0).fit(X, penguins["body_mass_g"])

sb.plots.interactions(sb.explain_interactions(model, X))

# %% sb.plots.sequence
# alt: Three channels over 24 steps, in which only the last steps of two are coloured.
import numpy as np

import shapbook as sb

X = np.random.default_rng(0).normal(size=(20, 24, 3))  # Rows, steps, channels.
e = sb.explain(lambda x: x[:, -6:, 0].sum(axis=1) * x[:, -1, 1], X[:1], X)

sb.plots.sequence(e[0], channels=["heat", "load", "noise"])

# %% sb.plots.dendrogram
# alt: A tree of the penguins' columns, with a line at an association of 0.7.
import shapbook as sb

sb.plots.dendrogram(sb.datasets.penguins(), threshold=0.7)

# %% sb.reasons
import pandas as pd

import shapbook as sb

flats = pd.DataFrame({"area": [40, 60, 80], "floor": [1, 5, 3]})
e = sb.explain(lambda t: 10 * t.area + 20 * t.floor, flats, flats)

lowering = sb.reasons(e, k=2, direction="against")
print(lowering[["rank", "feature", "value", "contribution"]])

# %% sb.report
import pandas as pd

import shapbook as sb

flats = pd.DataFrame({"area": [40, 60, 80], "floor": [1, 5, 3]})
e = sb.explain(lambda t: 10 * t.area + 20 * t.floor, flats, flats)

path = sb.report(e, "rents.html", outcome="rent in euros", notes="Prices of 2024.")
print(f"Open {path} in a browser.")

# %% sb.save
import pandas as pd

import shapbook as sb

flats = pd.DataFrame({"area": [40, 60, 80], "floor": [1, 5, 3]})
e = sb.explain(lambda t: 10 * t.area + 20 * t.floor, flats, flats)

sb.save(e, "rents.shapbook")
print(sb.load("rents.shapbook"))

# %% sb.load
import pandas as pd

import shapbook as sb

flats = pd.DataFrame({"area": [40, 60, 80], "floor": [1, 5, 3]})
sb.save(
    sb.explain(lambda t: 10 * t.area + 20 * t.floor, flats, flats), "rents.shapbook"
)

e = sb.load("rents.shapbook")  # It needs no model, and brings the explained rows.
print(e.data.assign(rent=e.predictions))

# %% sb.load_model
import joblib
import pandas as pd
from sklearn.linear_model import LinearRegression

import shapbook as sb

flats = pd.DataFrame({"area": [40, 70, 100], "floor": [1, 6, 2]})
joblib.dump(LinearRegression().fit(flats, [420, 820, 1040]), "rents.joblib")

model = sb.load_model("rents.joblib", trust=True)  # A pickle can run code.
print(sb.explain(model, flats, flats).to_frame().round())

# %% sb.to_shap
import pandas as pd

import shapbook as sb

flats = pd.DataFrame({"area": [40, 60, 80], "floor": [1, 5, 3]})
e = sb.explain(lambda t: 10 * t.area + 20 * t.floor, flats, flats)

theirs = sb.to_shap(e)  # Ready for shap.plots.waterfall(theirs[0]).
print(theirs[0].feature_names, theirs[0].values, theirs[0].base_values)

# %% sb.from_shap
import pandas as pd
import shap
from sklearn.linear_model import LinearRegression

import shapbook as sb

flats = pd.DataFrame({"area": [40, 70, 100], "floor": [1, 6, 2]})
model = LinearRegression().fit(flats, [420, 820, 1040])
theirs = shap.LinearExplainer(model, flats)(flats)

print(sb.from_shap(theirs, scale="rent", exact=True).to_frame().round())

# %% sb.explain_dask
import dask.dataframe as dd
import pandas as pd

import shapbook as sb

flats = pd.DataFrame({"area": [40, 60, 80], "floor": [1, 5, 3]})
explainer = sb.Explainer(lambda t: 10 * t.area + 20 * t.floor, background=flats)

lazy = sb.explain_dask(explainer, dd.from_pandas(flats, npartitions=2))
print(lazy.compute())

# %% sb.explain_spark
import pandas as pd
from pyspark.sql import SparkSession

import shapbook as sb

flats = pd.DataFrame({"area": [40, 60, 80], "floor": [1, 5, 3]})
explainer = sb.Explainer(lambda t: 10 * t.area + 20 * t.floor, background=flats)

spark = SparkSession.builder.getOrCreate()
frame = spark.createDataFrame(flats.assign(flat=["007", "012", "031"]))
print(sb.explain_spark(explainer, frame).orderBy("flat").toPandas())
# prints:
#   flat   area  floor  base_value  prediction
# 0  007 -200.0  -40.0       660.0       420.0
# 1  012    0.0   40.0       660.0       700.0
# 2  031  200.0    0.0       660.0       860.0

# %% sb.datasets.penguins
import shapbook as sb

penguins = sb.datasets.penguins()
print(penguins[["species", "island", "body_mass_g", "sex"]].head(4))

# %% sb.textbook.explain
import pandas as pd

import shapbook as sb

background = pd.DataFrame({"a": [0, 2, 4], "b": [2, 4, 0], "c": [3, 1, 5]})
row = {"a": 1, "b": 5, "c": 9}

print(sb.textbook.explain(lambda t: 15 * t.a + t.b * t.c, row, background).round(2))
