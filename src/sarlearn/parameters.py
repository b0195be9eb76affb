"""The numbers inside the algorithms. Each run stores its own, so retuning a default changes no saved model."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field


def _of(default: Any, meaning: str) -> Any:
    return Field(default=default, description=meaning)


class _Frozen(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class GeometryParameters(_Frozen):
    """Choosing each collection's crop, look direction and mirror image."""

    canvas_samples: int = _of(96, "Whole chips are shrunk to at most this side.")
    shadow_depth: float = _of(0.02, "Share of a sector beside the target that a clear shadow covers.")
    shadow_contrast: float = _of(3.0, "A clear shadow covers this many times more than any other side's.")
    shadow_share: float = _of(0.25, "Share of the chips that must show a shadow on one side.")
    shadow_agreement: float = _of(0.75, "Share of the chips with a shadow that must agree on its side.")
    usual_share: float = _of(
        0.5, "With this share of clear shadows, the chips are taken to show targets on a background."
    )
    hide_background: bool = _of(True, "Then `graph` fits no feature to that background.")
    clear_share: float = _of(0.75, "With this share of clear shadows, each chip is turned by its own.")
    fewest_shadows: int = _of(8, "That also needs this many.")
    on_axis_share: float = _of(0.75, "With this share of shadows along rows or columns, quarter turns are expected.")
    shadow_p_value: float = _of(1e-3, "The chance of such agreement among random sides must be under this.")
    mirror_t_score: float = _of(4.0, "The t-score by which mirrored chips must match better.")
    target_width: float = _of(7.2, "Median radius, in samples, of the bright returns of a target that fits the crop.")
    width_tolerance: float = _of(1.4, "The crop grows for targets this many times wider.")
    small_width: float = _of(1.3, "Targets under this relative width in the smallest crop keep that crop.")
    target_samples: int = _of(130, "Dense bright samples that show a target. Bare clutter has under 100.")
    zoom_step: float = _of(1.15, "Ratio between the scales at which a source is tried.")
    zoom_gain: float = _of(1.05, "A source is rescaled if its match improves by this ratio.")
    few_chips: int = _of(32, "A smaller collection may take its look direction from its match with the others.")
    target_match: float = _of(0.4, "Clutter stays under this correlation at every turn, and has no say in it.")
    turn_gain: float = _of(0.03, "Correlation that a turn must gain. The right one gains about 0.1.")


class CopyParameters(_Frozen):
    """Finding near copies by their speckle."""

    candidates: int = _of(12, "Chips with the nearest descriptors that are compared with each chip.")
    shortlist: int = _of(8192, "Among over twice this many chips, each one's are sought among only so many.")
    promising: float = _of(0.36, "A pair is registered if its polar autocorrelations correlate above this.")
    correlation: float = _of(0.62, "Copies' registered speckle correlates above this. Other passes reach 0.58.")
    identical: float = _of(0.997, "The same, for chips without speckle, such as targets on black.")
    speckled: tuple[float, float] = _of((0.2, 0.6), "Shares of speckle's power at which those two apply in full.")
    significance: float = _of(25.0, "The least Fisher z-score of that correlation, which asks more of small chips.")
    middle_share: float = _of(0.7, "Share of that correlation which the middle must have too.")


class ClutterParameters(_Frozen):
    """Clutter suppression, the `rank` scaling. Lengths are in pixels, for a chip size of 64."""

    sample_spacing: float = _of(1.5, "Distance between the samples of the result.")
    sample_blur: float = _of(0.8, "Deviation of the blur before sampling.")
    target_pixels: int = _of(600, "Pixels that count as bright because a target has them.")
    bright_share: float = _of(0.037, "Share of the chip that counts as bright besides.")
    clipped_share: float = _of(1 / 30, "Share of the bright pixels among which no order is kept, since files clip.")
    levels: int = _of(8, "Levels of brightness, evenly spaced in the logarithm of the rank.")
    speck_blur: float = _of(2.0, "Deviation, in samples, of the blur that finds lone specks.")
    speck_level: float = _of(0.03, "A speck whose blurred brightness is under this is dropped.")
    target_density: float = _of(
        0.1, "The same, of the share of bright pixels, where whole chips lose their background."
    )
    dark_share: float = _of(0.35, "Share of the chip that counts as dark.")
    shadow_room: float = _of(2.0, "A chip with no more than this many times a target's pixels has no shadow.")
    shadow_blur: float = _of(1.7, "Deviation, in samples, of the blur that turns dark pixels into a shadow.")
    shadow_density: float = _of(0.55, "Share of dark pixels at which a shadow starts.")
    shadow_depth: float = _of(0.3, "How far below zero a full shadow lies.")
    shadow_distance: float = _of(22.0, "Distance from the target at which a shadow's direction is sought.")
    shadow_reach: float = _of(14.0, "Deviation of that distance.")
    upright_bonus: float = _of(0.015, "Share of a sector by which another direction must beat the collection's.")
    upright_weight: float = _of(3.0, "Weight of the collection's direction, where few of its shadows are clear.")
    off_axis_weight: float = _of(0.6, "Weight of a direction between the quarter turns, where those are expected.")
    counts_missing: bool = _of(
        False, "Count a reflection of the chip in place of what lies outside it, as format 1 did."
    )
    centre_prior: float = _of(28.0, "Deviation of the expected distance of a target from the middle.")
    centroid_radius: float = _of(22.0, "Radius of the window in which a target's centre of mass is taken.")
    headroom: float = _of(4.0, "The middle of the result lies this far above the target, to hold the shadow.")


class TemplateParameters(_Frozen):
    """The pose-tolerant matcher. Lengths are in samples of the 64 x 64 clutter-suppressed chip."""

    largest_turn: int = _of(40, "Degrees each way that a template's bright returns are turned.")
    vote_turn: int = _of(24, "The most of that between two domains, so that poses which one lacks still show.")
    turn_step: int = _of(10, "Degrees between turns.")
    shift: int = _of(2, "Samples each way that a query is shifted.")
    shifts: int = _of(17, "How many of those shifts are tried, from the smallest.")
    shadow_window: tuple[int, int, int, int] = _of((8, 8, 24, 2), "Top, left, samples and stride of the shadow's part.")
    detail_window: tuple[int, int, int, int] = _of((15, 12, 40, 1), "The same, of the bright returns' part.")
    lengths: tuple[int, int] = _of((32, 224), "Principal components kept of each part.")
    whitening: tuple[float, float] = _of((0.75, 0.25), "Power of its strength by which each component is divided.")
    shadow_weight: float = _of(0.2, "The shadow's share of a correlation.")
    loose_shadow: float = _of(0.4, "What is left of that share in the graph, and for a chip that matches poorly.")
    contrast_blur: float = _of(1.5, "Deviation of the window in which local contrast is normalised.")
    contrast_share: float = _of(0.8, "Share of the local mean that is subtracted.")
    contrast_floor: float = _of(0.1, "Local contrast under this is not amplified.")
    basis_chips: int = _of(1000, "Randomly posed chips from which the components are taken.")
    faint_share: float = _of(0.75, "A chip with under this share of a bright one's brightness is rarely among them.")
    coarse_length: int = _of(96, "Components by which candidates are picked.")
    graph_candidates: int = _of(128, "Candidates that are matched in full, for each chip of the graph.")
    candidates: int = _of(64, "The same, among a model's templates.")
    candidate_turns: int = _of(3, "Turns at which a candidate is matched in full.")


class FeatureParameters(_Frozen):
    """The whole-chip representations: `texture`, `learnt`, `shape` and the backbone."""

    fitted_chips: int = _of(500, "The most chips that they are fitted to.")
    background_below: float = _of(0.3, "Blurred log contrast under which a pixel may stand in for missing ones.")
    scales: int = _of(3, "Levels of the image pyramid.")
    filter_size: int = _of(5, "The side of a filter.")
    learnt_filters: int = _of(16, "Filters that are learnt at each scale.")
    patches: int = _of(30_000, "Patches that they are learnt from.")
    bright_power: float = _of(2.0, "Power of the local brightness that weights the pooling over bright parts.")
    dark_power: float = _of(3.0, "The same, negated, for dark parts.")
    rings: int = _of(16, "Rings about the target.")
    harmonics: int = _of(7, "Circular harmonics on each ring.")
    size_levels: tuple[float, ...] = _of((0.25, 0.3, 0.4, 0.5, 0.65, 0.8, 1.0), "Shares of the usual peak contrast.")
    centredness: float = _of(0.1, "Mean correlation between coarse chips at which shape is as likely as texture.")
    backbone_side: int = _of(112, "The side of a backbone's input.")


class GraphParameters(_Frozen):
    """Label propagation on the k-nearest-neighbour graph, and the votes of source chips."""

    neighbours: int = _of(32, "Nearest neighbours that are found for each chip.")
    shortlist: int = _of(8192, "In a pool of over twice this many chips, each is compared with only so many.")
    edges: int = _of(18, "Those that get an edge.")
    edge_power: float = _of(2.0, "Power of an edge's relative margin that is its weight.")
    shared_power: float = _of(6.0, "Power of the overlap of its two ends' neighbours, which multiplies that weight.")
    one_way_weight: float = _of(0.1, "Weight of an edge that only one end chose.")
    leak: float = _of(0.01, "The odds that a walk stops at each step, over the labelled share of the chips.")
    reject_below: float = _of(0.5, "A pool chip with an in-class score under this is rejected.")
    least_lift: float = _of(0.2, "In a dense pool, a rejected chip with less lift than this is out-of-class.")
    unreached_share: float = _of(0.8, "Over the labels per class: the most that is rejected of a clean pool.")
    lift_quantile: float = _of(0.05, "If more is, the least lift rises to this quantile of the held-out labels'.")
    lone_share: float = _of(0.5, "A chip that is as lone as up to this share of the accepted ones then counts too.")
    sharpening: float = _of(4.0, "Power of the class scores that gives pseudo-labels.")
    share_sharpening: float = _of(8.0, "The same power, while stated class shares are fitted.")
    share_pull: float = _of(0.9, "How far stated shares are followed. Below 1, since they are rarely exact.")
    held_out_labels: int = _of(300, "The most labels that are held out in turn.")
    most_bunching: float = _of(2.0, "Labels in a few bunches that are larger than this are not held out.")
    mislabel_score: float = _of(0.75, "A label may be a slip if another class scores this where it is held out.")
    mislabel_degree: float = _of(0.2, "It must also have this share of the edge weight that its neighbours have.")
    most_mislabels: float = _of(0.25, "Where a larger share of the labels look like slips, none counts as one.")
    held_out_work: int = _of(13_000_000, "The most of them times the chips, since each takes a solve on the graph.")
    voters: int = _of(2000, "The most source chips that vote.")
    vote_temperature: float = _of(0.02, "Similarity that multiplies a vote by e.")
    vote_edges: int = _of(10, "Edges along which a chip's votes are smoothed.")
    vote_one_way_weight: float = _of(0.02, "Weight of such an edge that only one end chose.")
    trusted_ratio: float = _of(1.5, "An edge has full trust if a wrong class is this many times as far.")
    trust_power: float = _of(22.0, "How steeply trust falls under that ratio.")
    stiffness: float = _of(400.0, "Weight of smoothness against a chip's own votes.")
    fit_scale: float = _of(0.1, "Similarity to the source that multiplies a cluster's fit by e.")
    in_class_power: float = _of(0.4, "Power of the product of share, agreement and fit that is the in-class score.")
    in_class_quantile: float = _of(0.6, "The quantile of the pool that is taken to be of a known class.")


class RegressionParameters(_Frozen):
    """Kernel ridge regression on features, its use of the pool, and its unknown score."""

    bank_labels: int = _of(3000, "The most labelled chips that a model keeps.")
    bank_pool: int = _of(1500, "Pool chips fill the bank up to this size.")
    weighing_labels: int = _of(600, "The most labels by which kernels are weighed.")
    ridges: tuple[float, ...] = _of((0.1, 1.0), "The ridge penalties that are weighed.")
    level_share: float = _of(1 / 6, "Absolute brightness's share of a distance that has it.")
    scale_per_class: float = _of(1.4, "The usual logits per unit of score, for each class there is.")
    scale_prior: float = _of(2.0, "Weight of the squared logarithm of the ratio to that scale.")
    resampled_scale: float = _of(24.0, "The square of the scale that fits redrawn labels, over this, is the usual one.")
    resampled_prior: float = _of(4.0, "The weight of the ratio to it, in place of `scale_prior`.")
    resampled_from: float = _of(5.0, "Pool chips per class at which the two usual scales count equally.")
    tail_from: float = _of(2.0, "Logits this far behind the best, and behind the runner-up, fall twice as fast.")
    whiten_from: int = _of(20, "Chips from which a metric shrinks the differences between neighbours.")
    whitening_neighbours: int = _of(5, "The neighbours of each chip that show those differences.")
    whitened_directions: int = _of(64, "The most directions that are shrunk.")
    whitening_floor: float = _of(0.01, "A direction with this share of the differences has its variance halved.")
    pool_rounds: int = _of(3, "Rounds of self-training.")
    pool_weight: float = _of(2.0, "Weight of all pseudo-labels together, against all labels together.")
    pool_sharpness: float = _of(20.0, "Logits per unit of score in a pseudo-label.")
    pool_balance: float = _of(1.0, "Power of its share of the pool by which a class's pseudo-labels are divided.")
    gain_floor: float = _of(
        0.02, "The least deviation of the logarithm of a chip's level from what its texture predicts."
    )
    reject_beyond: float = _of(3.0, "A pool chip is rejected at this many times the labels' largest squared gap.")
    fewest_labels_to_reject: int = _of(8, "With fewer labels, that gap says too little.")
    novelty_neighbours: int = _of(5, "The nearest chips that make the unknown score.")
    unseen_margin: float = _of(0.3, "How far above the highest training score a known chip may lie.")
    gain_neighbours: int = _of(20, "The nearest chips whose errors say how well texture predicts brightness.")
    gain_deviations: float = _of(
        2.0, "A chip this far from its expected brightness is half taken to have another gain."
    )


class WeighingParameters(_Frozen):
    """Weighing kernels against each other, and propagation against regression."""

    evidence_weight: float = _of(0.5, "Log-odds per unit of held-out log-loss.")
    full_evidence_labels: int = _of(30, "Beyond this many labels, that falls with the square root of their number.")
    even_tightness: float = _of(
        0.14, "The tightness of a graph at which propagation and regression are equally likely."
    )
    tightness_scale: float = _of(0.012, "Tightness per unit of log-odds.")
    most_log_odds: float = _of(6.0, "The most log-odds that a loose graph gives against propagation.")
    shadow_log_odds: float = _of(40.0, "Log-odds for propagation when the chips show shadows.")
    needed_skill: float = _of(
        0.3, "Share of chance's held-out log-loss that it must save for those odds to count in full."
    )
    least_trust: float = _of(0.35, "The least share of that which it is credited with. Few labels understate it.")
    decisive_log_odds: float = _of(20.0, "With these odds for propagation, regression is not tried.")
    least_share: float = _of(0.2, "A part with a smaller share is left out of the model.")
    network_from: float = _of(0.5, "Propagation's share from which the network is trained.")


class HeadParameters(_Frozen):
    """The nearest-neighbour head, its network, its calibration and its unknown threshold."""

    templates: int = _of(2048, "The most chips that a model keeps.")
    sharpness: float = _of(30.0, "Logits per unit of similarity.")
    hub_discount: float = _of(0.5, "Share of a template's hubness that is taken off a similarity.")
    rarity_power: float = _of(0.4, "Power of a class's share of the templates by which its votes are divided.")
    network_weight: float = _of(0.5, "Weight of the network's logits beside the templates'.")
    label_smoothing: float = _of(0.1, "Label smoothing of the network's targets.")
    range_stretch: float = _of(1.4, "The network's chips are stretched up to this ratio in range, as by depression.")
    retry_quantile: float = _of(0.97, "Quantile of known chips' unknown scores above which a chip is also stretched.")
    retry_stretches: tuple[float, ...] = _of((0.8, 1.2, 1.4), "Those ratios in range, as at other depression angles.")
    network_from_error: float = _of(0.02, "Share of held-out chips that templates miss, from which a network pays.")
    network_steps: int = _of(600, "Its steps, unless `steps` is given.")
    caution: float = _of(2.0, "Power of the in-class score by which a chip is drawn for the network.")
    source_weight: float = _of(0.5, "Weight of a class's source chips together, against its other chips together.")
    lowest_temperature: float = _of(0.75, "The sharpest calibration.")
    temperature_prior: float = _of(5.0, "Weight of the logarithm of its ratio to the usual temperature.")
    unchecked_temperature: float = _of(3.0, "The usual one with one example per class.")
    example_power: float = _of(0.6, "Power of the examples per class by which that is divided.")
    chips_per_example: float = _of(13.0, "Pool chips that count as one example for that.")
    dense_class: int = _of(120, "Labels per class times chips per class from which a pool is dense.")
    least_smoothing: float = _of(0.03, "The least probability smoothing, with source labels only.")
    source_smoothing: float = _of(0.04, "That of propagation, if nothing checks a source.")
    unchecked_smoothing: float = _of(0.15, "Probability smoothing when nothing is known of the working domain.")
    faint_below: float = _of(0.7, "A chip under this share of the faintest label's brightness may be clutter.")
    clutter_similarity: float = _of(0.08, "A chip that matches within this of speckle's median is clutter.")
    too_close: float = _of(
        0.009, "Share of a class that is skipped for the threshold: chips of one pass are too alike."
    )
    poor_match_quantile: float = _of(0.1, "A source chip under this quantile of the pool's matches has no like there.")
    layout_quantile: float = _of(0.02, "Share of the known chips whose layout of returns and shadow counts as unusual.")
    layout_share: float = _of(0.68, "An unusual layout also matches under this share of what the median chip does.")
    layout_weight: float = _of(2.0, "Unknown score per unit of Dice coefficient by which a layout falls short.")
    clutter_margin: float = _of(0.12, "Nearly all clutter scores within this of speckle's median unknown score.")


class EstimateParameters(_Frozen):
    """From the accuracy on held-out labels to the whole model's."""

    independence: float = _of(0.6, "What a held-out label counts for in the interval. Neighbours err together.")
    label_power: float = _of(1.0, "The odds of skill against error grow as this power of the labels per class.")
    propagation_power: float = _of(3.0, "What propagation over a pool may add to that power: the interval's high end.")
    network_gain: float = _of(1.6, "Their ratio with and without the network, which cannot hold a label out.")


class SceneParameters(_Frozen):
    """Finding targets in scenes. Lengths are in pixels at the detector's scale."""

    white_quantile: float = _of(0.9995, "The quantile of a scene's amplitudes that a detector sees as white.")
    least_white: float = _of(8.0, "White is at least this many times the clutter, so that an empty sea stays dark.")
    cfar_sizes: tuple[int, ...] = _of((48, 160), "The sides of the squares that CFAR seeks targets in, with no run.")
    cfar_deviations: float = _of(6.0, "Deviations above the clutter about it at which a candidate scores a half.")
    classified_deviations: float = _of(4.0, "The same, where a classifier throws out the false alarms.")
    cfar_outline: float = _of(2.5, "Deviations above the clutter at which a pixel belongs to a candidate.")
    width: int = _of(32, "Channels of the network's finest layers.")
    steps: int = _of(4000, "Its optimiser steps, unless `steps` is given.")
    crops: int = _of(8, "Crops in a step.")
    crop_side: int = _of(192, "Their side.")
    learning_rate: float = _of(4e-3, "The highest learning rate.")
    weight_decay: float = _of(0.4, "Its decoupled weight decay.")
    target_share: float = _of(0.6, "Share of the crops that are placed on a target.")
    largest_zoom: float = _of(1.6, "Crops are enlarged or shrunk by up to this ratio.")
    heat_spread: float = _of(0.15, "Deviation of a target's peak, as a share of its box.")
    box_weight: float = _of(4.0, "Weight of the boxes' loss beside the peaks'.")
    pool_from: float = _of(0.4, "Share of the steps after which the pool gets pseudo-labels.")
    plain_from: float = _of(0.8, "The same, after which only annotated crops in their own looks count.")
    pool_rounds: int = _of(3, "How many times pseudo-labels are made, at even spaces between those two.")
    pool_share: float = _of(0.5, "The pool's share of the crops, with very few annotated targets.")
    pool_targets: int = _of(120, "Annotated targets at which that share is halved. It falls with their square.")
    pseudo_label_scores: tuple[float, float] = _of((0.05, 0.85), "A pool's detection between these is left open.")
    even_heat: float = _of(0.48, "The height of a peak whose score is a half.")
    score_slope: float = _of(2.5, "Log-odds of the score per unit of the peak's.")
    usual_targets: tuple[float, float] = _of((14, 56), "Scenes are scaled until the median box's length lies between.")


class Parameters(_Frozen):
    """All of them. Give changes as `parameters={"graph": {"edges": 10}}`, or as `[parameters.graph]` in a config."""

    geometry: GeometryParameters = GeometryParameters()
    copies: CopyParameters = CopyParameters()
    clutter: ClutterParameters = ClutterParameters()
    templates: TemplateParameters = TemplateParameters()
    features: FeatureParameters = FeatureParameters()
    graph: GraphParameters = GraphParameters()
    regression: RegressionParameters = RegressionParameters()
    weighing: WeighingParameters = WeighingParameters()
    head: HeadParameters = HeadParameters()
    estimate: EstimateParameters = EstimateParameters()
    scenes: SceneParameters = SceneParameters()
