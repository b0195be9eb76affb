"""Self-consistent augmentation (Wang et al., IEEE Transactions on Geoscience and Remote Sensing)."""

from sarlearn.methods.mixmatch import MixMatch


class Sca(MixMatch):
    """MixMatch in which labelled chips get two views too. Its settings leave the guesses unsharpened."""

    labelled_views = 2
