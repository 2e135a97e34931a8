"""The names and signatures that every later release must keep.

Add to this list with care. Change a line only to add an optional argument.
"""

import inspect
import subprocess
import sys

import shapbook as sb

PROMISED = """
Game(players, value, *, vectorized=False)
Game.__call__(present)
Game.worth(coalition)
Game.from_table(source, *, encoding=None)
shapley(game)
sample_shapley(game, permutations=1000, seed=0)
owen(game, unions)
banzhaf(game)
check_axioms(rule, game)
explain(model, X, background=None, *, output='raw', groups=None, hierarchy=None,
    method='auto', budget=None, tol=None, seed=0, n_jobs=None, progress=None)
Explainer(model, background, *, output='raw', groups=None, hierarchy=None,
    method='auto', budget=None, tol=None, seed=0, n_jobs=None, progress=None)
Explainer.__call__(X)
Explanation(values, base_values, predictions, data, stderr=None, output_names=None,
    scale='model output', method='exact', groups=<factory>, details=<factory>)
Explanation.feature_names
Explanation.shape
Explanation.cohorts(by)
Explanation.to_frame()
Explanation.importance()
Explanation.unflatten()
Explanation.__getitem__(key)
shapley_interactions(game)
explain_interactions(model, X, background=None, **options)
Interactions(values, explanation, stderr=None)
Interactions.shape
Interactions.explanation()
Interactions.importance()
Interactions.__getitem__(key)
explain_loss(model, X, y, background=None, *, loss='auto', **options)
explain_text(model, texts, *, split='words', fill='', batch_size=None,
    cache=None, **options)
explain_image(model, images, *, regions=49, fill='blur', batch_size=None,
    cache=None, **options)
explain_generation(model, context, *, template='{context}', answer=None, per='answer',
    split=None, fill='', batch_size=None, cache=None, **options)
compare(explanations)
concat(explanations)
explain_dask(explainer, frame, *, stderr=False)
explain_spark(explainer, frame, *, stderr=False)
Masker()
Masker.fill(row, present)
Marginal(table, weights=None)
Marginal.fill(row, present)
Baseline(row)
Conditional(table, *, discrete=None, neighbours=None, min_rows=1)
Linked(table, links)
Gaussian(table, *, copula=False)
TreePaths()
TreePaths.fill(row, present)
correlated_groups(table, threshold=0.7)
plots.waterfall(e, *, max_display=10, ax=None)
plots.force(e, *, max_display=8, ax=None)
plots.bar(e, *, max_display=10, ax=None)
plots.beeswarm(e, *, max_display=10, ax=None)
plots.scatter(e, feature=None, *, color='auto', ax=None)
plots.heatmap(e, *, max_display=10, order='prediction', ax=None)
plots.decision(e, *, max_display=10, ax=None)
plots.interactions(i, *, max_display=10, ax=None)
plots.dendrogram(table, threshold=None, *, max_display=40, ax=None)
plots.text(e)
plots.image(e, *, ax=None)
plots.sequence(e, *, channels=None, channels_first=False, ax=None)
reasons(e, k=3, *, direction='both')
report(e, path, outcome=None, notes=None, rows=None, cohorts=None, *,
    title='Why the model predicts what it does', max_display=10)
save(e, path)
load(path)
load_model(path, *, trust=False)
to_shap(e)
from_shap(x, *, scale='model output', exact=False)
datasets.penguins()
textbook.explain(model, row, background, groups=None)
"""


def line(name, thing):
    signature = inspect.signature(thing)
    bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    bare = [p for p in bare if p.name != "self"]
    return f"{name}{inspect.Signature(bare)}"


def offered(prefix, module):
    for name in module.__all__:
        thing = getattr(module, name)
        if inspect.ismodule(thing):
            yield from offered(f"{name}.", thing)
            continue
        yield line(prefix + name, thing)
        members = vars(thing) if inspect.isclass(thing) else {}
        for member in members:
            attribute = getattr(thing, member)
            if member.startswith("_") and member not in ("__call__", "__getitem__"):
                continue
            if isinstance(attribute, property):
                yield f"{name}.{member}"
            elif callable(attribute):
                yield line(f"{name}.{member}", attribute)


def test_public_names_and_signatures():
    promised = PROMISED.replace(",\n    ", ", ").strip().splitlines()
    assert sorted(offered("", sb)) == sorted(promised)


def test_a_fresh_import_shows_only_those_names():
    probe = "import shapbook; print(*dir(shapbook))"
    shown = subprocess.check_output([sys.executable, "-c", probe], text=True).split()
    assert {name for name in shown if name[0] != "_"} == set(sb.__all__)
