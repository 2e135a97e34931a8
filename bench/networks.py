"""Errors on texts and images beside shap and Captum, at equal calls of the model.

python -m bench.networks [texts] [digits] [photograph] [--repeats N]

Every coalition of each game is evaluated once, and cached. Each library then calls a
function that looks its coalitions up.
"""

import argparse
import logging
import warnings
from functools import partial

import numpy as np
import shap
import torch
from captum.attr import KernelShap, ShapleyValueSampling
from scipy.special import expit
from sklearn.datasets import load_digits

import shapbook as sb
from bench.measuring import Metered, cached, show
from shapbook.inputs.regions import blurred, grid
from shapbook.teaching.stored import photograph
from tools.networks import resnet, sentiment

SENTENCES = """\
The film was not bad at all and I laughed
I never thought a sequel could be this much fun
Great actors are wasted on a dull and silly script
It is hard not to love this strange little story
The food was cold but the staff were very kind
Nothing about this hotel made me want to come back
A slow start gives way to a truly moving finale
I wanted to like it but it just never works
The battery lasts for days and the screen is gorgeous
Not the worst book I have read though fairly close
She gives a warm performance in an otherwise empty movie
This phone broke twice and support did not help me
Despite its flaws the play left the whole audience smiling
The music is too loud and the jokes fall flat
Hardly a masterpiece yet I enjoyed every minute of it
We waited two hours for a meal we never got
My children could not stop talking about the wonderful show
The plot makes no sense but who cares about that
An honest and funny look at growing old without grace
It looks expensive and feels cheap in every other way
The train left on time and arrived ten minutes early
You will not regret spending an evening with these people
Far less clever than its director seems to think so
No one should miss the best comedy of the year""".splitlines()


def every_coalition(d):
    return (np.arange(2**d)[:, None] >> np.arange(d) & 1).astype(bool)


def text_games():
    def log_odds(words):
        texts = [" ".join(np.where(s, words, "[MASK]")) for s in every_coalition(10)]
        answers = sentiment()(
            texts, top_k=None, function_to_apply="none", batch_size=64
        )
        scores = [{s["label"]: s["score"] for s in answer} for answer in answers]
        return np.array([s["POSITIVE"] - s["NEGATIVE"] for s in scores])

    games = np.array([cached(partial(log_odds, s.split()), s) for s in SENTENCES])
    return {"probability": expit(games), "log-odds": games}


def digit_games():
    """A small convolutional network, 16 regions and a fill of 0."""

    def play():
        torch.manual_seed(0)
        digits, nn = load_digits(), torch.nn
        X = torch.tensor(digits.images[:, None] / 16, dtype=torch.float)
        y = torch.tensor(digits.target)
        layers = nn.Conv2d(1, 16, 3), nn.ReLU(), nn.Conv2d(16, 32, 3), nn.ReLU()
        net = nn.Sequential(*layers, nn.MaxPool2d(2), nn.Flatten(), nn.Linear(128, 10))
        optimiser = torch.optim.Adam(net.parameters(), 0.01)
        for _ in range(100):
            optimiser.zero_grad()
            nn.functional.cross_entropy(net(X[10:]), y[10:]).backward()
            optimiser.step()
        masks = torch.tensor(every_coalition(16)[:, None, grid(8, 8, 16)])
        with torch.no_grad():
            return [net(X[i] * masks).softmax(1)[:, y[i]].numpy() for i in range(10)]

    return {"probability": cached(play, "digits").astype(float)}


def photograph_games():
    """ResNet-50's five best classes, 12 regions and a blur."""

    def play():
        pixels, logits = np.array(photograph()), []
        fill, regions = (
            blurred(pixels).round().astype("u1"),
            grid(*pixels.shape[:2], 12),
        )
        for some in np.split(every_coalition(12), 256):
            batch = list(np.where(some[:, regions, None], pixels, fill))
            with torch.no_grad():
                inputs = resnet().image_processor(batch, return_tensors="pt")
                logits.append(resnet().model(**inputs).logits.numpy())
        return np.vstack(logits)[:, logits[-1][-1].argsort()[-5:]].T

    return {"score": cached(play, "photograph").astype(float)}


def ours(worth, d, budget, seed):
    """Texts and images share their estimator, so one door serves all the games."""

    def model(texts):
        return worth(np.array([[word != "_" for word in t.split()] for t in texts]))

    text = " ".join(f"w{j}" for j in range(d))
    (e,) = sb.explain_text(model, text, fill="_", budget=budget, seed=seed)
    return e.values[0], e.stderr[0]


def shap_default(worth, d, budget, seed):
    """For texts and images that is Owen values, on a tree of neighbours."""
    from scipy.cluster.hierarchy import linkage

    tree = linkage(np.arange(d)[:, None], "complete")
    masker = shap.maskers.Partition(np.zeros((1, d)), clustering=tree)
    explainer = shap.PartitionExplainer(worth, masker)
    return explainer(np.ones((1, d)), max_evals=budget, silent=True).values[0]


def shap_kernel(worth, d, budget, seed):
    np.random.seed(seed)  # noqa: NPY002 (it has no other seed)
    explainer = shap.KernelExplainer(worth, np.zeros((1, d)))
    return explainer.shap_values(np.ones(d), nsamples=budget - 2, l1_reg=False)


def shap_permutation(worth, d, budget, seed):
    explainer = shap.PermutationExplainer(worth, np.zeros((1, d)), seed=seed)
    return explainer(np.ones((1, d)), max_evals=budget, silent=True).values[0]


def by_captum(method, worth, d, budget, seed):
    torch.manual_seed(seed)
    explainer = method(lambda rows: torch.tensor(worth(rows.numpy())))
    samples = budget if method is KernelShap else (budget - 1) // d
    attributions = explainer.attribute(torch.ones(1, d), n_samples=samples)
    return attributions.numpy()[0]


PEERS = {
    "shap Kernel": shap_kernel,
    "shap Permutation": shap_permutation,
    "shap Partition": shap_default,
    "Captum sampling": partial(by_captum, ShapleyValueSampling),
    "Captum KernelShap": partial(by_captum, KernelShap),
}


def compare(games, budget, repeats):
    """Mean relative errors, and our coverage."""
    d, errors, held = int(np.log2(games.shape[1])), {}, []
    for i, table in enumerate(games):

        def worth(present, table=table):
            return table[(present > 0) @ (1 << np.arange(d))]

        truth = sb.shapley(sb.Game(range(d), worth, vectorized=True)).to_numpy()
        for seed in range(i * repeats, (i + 1) * repeats):
            values, stderr = ours(metered := Metered(worth), d, budget, seed)
            assert metered.rows <= budget
            held.append(np.abs(values - truth) <= 1.96 * stderr + 1e-12)
            estimates = {
                name: peer(worth, d, budget, seed) for name, peer in PEERS.items()
            }
            for name, estimate in ({"shapbook": values} | estimates).items():
                error = np.linalg.norm(estimate - truth) / np.linalg.norm(truth)
                errors.setdefault(name, []).append(error)
    our_error, *theirs = map(np.mean, errors.values())
    figures = [f"{error:.3f}" for error in (our_error, *theirs)]
    return [*figures, f"{min(theirs) / our_error:.1f}x", f"{np.mean(held):.0%}"]


PARTS = {"texts": text_games, "digits": digit_games, "photograph": photograph_games}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--repeats", type=int, default=4, help="runs of each method")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.getLogger("shap").setLevel(logging.ERROR)
    rows = [
        [f"{part}, {scale}", budget, *compare(games, budget, args.repeats)]
        for part in args.parts or PARTS
        for scale, games in PARTS[part]().items()
        for budget in (100, 500)
    ]
    header = ["game", "calls", "shapbook", *PEERS, "best / ours", "within 1.96"]
    show("Relative error", header, rows)
