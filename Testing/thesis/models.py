"""Experiments with shape models: conditioning (chapter 3) and fitting (chapter 5)."""

import numpy as np
import SimpleITK as sitk
from scipy.spatial import cKDTree

import cranioshape
from cranioshape.geometry.volume import Grid, Volume
from thesis.experiment import FAINT, OTHER, RESULT, TARGET, Experiment, draw_curves, panels
from thesis.hands import held_out, load_hands, vertices, without_finger
from thesis.outlines import distances, gap, inside, picture

DIGITS = "thumb", "index", "middle", "ring", "little"


def conditioning(data):
    """Figures 3.8 and 3.9."""
    prior, fixed = cranioshape.ShapeModel.from_shapes(load_hands(data)), vertices("thumb", "little")
    posterior = prior.posterior(fixed, prior.mean.points[fixed], 0.01)

    def draw(figure):
        *shapes, spectrum = panels(figure, ["First mode, ±2 SD", "With two tips fixed", "Spectrum, px²"])
        for ax, model in zip(shapes, (prior, posterior), strict=True):
            draw_curves(ax, (model.mode(0, -2), OTHER), (model.mode(0, 2), "tab:green"), (model.mean, RESULT))
        shapes[1].plot(*prior.mean.points[fixed].T, "o", color=TARGET)
        for name, model in (("prior", prior), ("posterior", posterior)):
            spectrum.plot(np.arange(1, 11), model.variances[:10], "o-", label=name)
        spectrum.legend()

    findings = {
        "first eigenvalue, prior": prior.variances[0],
        "first eigenvalue, posterior": posterior.variances[0],
        "largest ratio of the first ten": (posterior.variances[:10] / prior.variances[:10]).max(),
        "variability at the tips, prior": prior.variability()[fixed].min(),
        "variability at the tips, posterior": posterior.variability()[fixed].max(),
    }
    return Experiment(findings, draw)


def robust_loss(data):
    """Figure 5.2."""
    training, hand = held_out(data)
    model, (injured, finger) = cranioshape.ShapeModel.from_shapes(training), without_finger(hand)
    fits = {loss: cranioshape.fit(injured, model=model, loss=loss).surface for loss in ("squared", "geman-mcclure")}

    def draw(figure):
        for ax, fit in zip(panels(figure, ["Squared loss", "Geman-McClure loss"]), fits.values(), strict=True):
            draw_curves(ax, (hand, FAINT), (injured, TARGET), (fit, RESULT))

    findings = {f"whole hand, {loss}": gap(fit, hand) for loss, fit in fits.items()}
    findings |= {f"lost finger, {loss}": distances(hand.points[finger], fit).mean() for loss, fit in fits.items()}
    return Experiment(findings, draw)


def label_transfer(data):
    """Figure 5.3, on synthetic pictures of the real outlines."""
    (reference, *others), hand = held_out(data)
    grid, rng = Grid.around(reference.points, 2.0, 70.0), np.random.default_rng(0)
    smooth = cranioshape.GaussianProcess(cranioshape.Matern(150.0, 30.0))
    fields = [
        smooth.posterior(reference.points[::8], (other.points - reference.points)[::8], 1.0).mean_at(grid.points)
        for other in (reference, *others)
    ]
    model = cranioshape.DeformationModel.from_fields(
        [Volume(f.reshape(*grid.shape, 2), grid).to_image() for f in fields]
    )
    images, (drawn, true) = [picture(each, grid, rng) for each in (reference, hand)], _labels(reference, hand, grid)
    labels = {"unmoved": drawn}
    for name, local in (("global", False), ("local", True)):
        result = cranioshape.fit_image(*images, model, local=local)
        labels[name] = sitk.GetArrayFromImage(result.transfer(Volume(drawn, grid).to_image()))

    def draw(figure):
        shown = zip((0, 1, 1), labels.values(), strict=True)
        titles = ["Labels on the reference", "Transferred by a global fit", "By a local fit"]
        for ax, (image, values) in zip(panels(figure, titles), shown, strict=True):
            ax.imshow(sitk.GetArrayFromImage(images[image]), cmap="gray", origin="lower")
            ax.imshow(
                np.ma.masked_equal(values, 0), cmap="tab10", vmax=10, alpha=0.6, origin="lower", interpolation="none"
            )
            ax.set_axis_off()

    def dice(values):
        return min(
            2 * np.sum((values == k) & (true == k)) / (np.sum(values == k) + np.sum(true == k)) for k in range(1, 7)
        )

    return Experiment({f"lowest Dice, {name}": dice(values) for name, values in labels.items()}, draw)


def _labels(reference, hand, grid):
    """The palm and the digits of both. A digit is what 90 pixels of outline enclose on each side of its tip."""
    along = reference.areas.cumsum()
    for outline in (reference, hand):
        labels = inside(outline.points, grid).astype(np.uint8)
        for number, tip in enumerate(vertices(*DIGITS), 2):
            away = (along - along[tip] + along[-1] / 2) % along[-1] - along[-1] / 2
            labels[inside(outline.points[np.argsort(away)[np.abs(np.sort(away)) < 90]], grid) & (labels > 0)] = number
        yield labels


def local_fitting(data):
    """Figure 5.5. The findings are means over every other hand, each left out of the model in turn."""
    hands = load_hands(data)
    models = [cranioshape.ShapeModel.from_shapes(hands[:n] + hands[n + 1 :]) for n in range(0, len(hands), 2)]
    hands = hands[::2]
    fits = [
        [cranioshape.fit(h, model=m, local=local).surface for local in (False, True)]
        for h, m in zip(hands, models, strict=True)
    ]
    gaps = np.array([[gap(fit, hand) for fit in both] for hand, both in zip(hands, fits, strict=True)])
    worst = gaps[:, 0].argmax()

    def draw(figure):
        for ax, fit in zip(panels(figure, ["Global fit", "Local fit"]), fits[worst], strict=True):
            draw_curves(ax, (hands[worst], TARGET), (fit, RESULT))

    findings = {
        "global": gaps[:, 0].mean(),
        "local": gaps[:, 1].mean(),
        "largest ratio": (gaps[:, 1] / gaps[:, 0]).max(),
    }
    return Experiment(findings, draw)


def bandwidth(data):
    """Figure 5.6, with synthetic bumps 10 pixels high."""
    training, hand = held_out(data)
    model, along = cranioshape.ShapeModel.from_shapes(training), hand.areas.cumsum()
    centres = cKDTree(hand.points).query([(200, 290), (280, 290), (130, 130), (390, 85), (110, 250)])[1]
    heights = 10 * (np.exp(-(((along[:, None] - along[centres]) / 12) ** 2)) @ (1, -1, 1, 1, -1))
    bumpy, on_bump = hand.moved_to(hand.points + heights[:, None] * hand.smooth(hand.normals, 60)), np.abs(heights) > 5
    fits = {width: cranioshape.fit(bumpy, model=model, local=width).surface for width in (20, 100, 1000)}

    def draw(figure):
        for ax, fit in zip(panels(figure, [f"Bandwidth {width} px" for width in fits]), fits.values(), strict=True):
            draw_curves(ax, (bumpy, TARGET), (fit, RESULT))

    findings = {
        f"sound outline missed by, {w}": distances(hand.points[np.abs(heights) < 0.1], fit).mean()
        for w, fit in fits.items()
    }
    findings |= {f"bumps missed by, {w}": distances(bumpy.points[on_bump], fit).mean() for w, fit in fits.items()}
    return Experiment(findings, draw)
