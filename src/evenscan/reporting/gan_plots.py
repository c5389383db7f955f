"""Charts of GAN training and of memorization."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from evenscan.gan.records import LossPoint, NearestDistances
from evenscan.reporting.chart_style import GRAY, HALF_WIDTH, create_figure, render_as_svg

HISTOGRAM_EDGE_COUNT = 40
HISTOGRAM_MARGIN = 0.01  # keeps the range non-empty if every distance is 0


@render_as_svg
def plot_gan_losses(loss_curve: Sequence[LossPoint]) -> Figure:
    """Plot the critic and generator losses, with a vertical line where each resolution starts."""
    figure = create_figure(HALF_WIDTH, 2.5)
    axes = figure.subplots()
    images_seen = [point.images_seen for point in loss_curve]
    critic_losses = [point.critic_loss for point in loss_curve]
    generator_losses = [point.generator_loss for point in loss_curve]
    marker = "o" if len(loss_curve) == 1 else ""  # a line through one point is invisible
    for label, losses in (("Critic", critic_losses), ("Generator", generator_losses)):
        axes.plot(images_seen, losses, linewidth=1, marker=marker, clip_on=False, label=label)

    phase_start = 0
    for image_size, points in groupby(loss_curve, lambda point: point.image_size):
        axes.axvline(phase_start, color=GRAY, linewidth=0.5)
        label = f"{image_size} px"
        axes.text(phase_start, 1.02, label, transform=axes.get_xaxis_transform(), fontsize=7)
        phase_start = max(point.images_seen for point in points)

    axes.set(xlabel="Real images seen", ylabel="Loss", xlim=(0, phase_start))
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    figure.legend(loc="outside upper center", ncols=2)
    return figure


@render_as_svg
def plot_nearest_distances(distances: NearestDistances) -> Figure:
    """Plot the histograms of the distances from images to their nearest training images."""
    figure = create_figure(HALF_WIDTH, 1.6)
    axes = figure.subplots()
    max_distance = max(*distances.synthetic, *distances.unseen)
    bin_edges = np.linspace(0, max_distance + HISTOGRAM_MARGIN, HISTOGRAM_EDGE_COUNT).tolist()
    axes.hist(distances.synthetic, bin_edges, density=True, alpha=0.6, label="Synthetic images")
    axes.hist(distances.unseen, bin_edges, density=True, alpha=0.6, label="Validation images")
    axes.set(xlabel="Distance to the nearest training image", ylabel="Density", yticks=[])
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, borderaxespad=0)
    return figure
