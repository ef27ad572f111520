"""Named, versioned feature sets. A new one is a file and a line in `FEATURE_SETS`."""

from mobinet_env.errors import make_unknown_name_error
from mobinet_env.features.contacts import CONTACTS
from mobinet_env.features.motion import COMPACT_MOTION, MOTION
from mobinet_env.features.paper import PAPER
from mobinet_env.features.radio import RADIO
from mobinet_env.features.sets import FeatureSet
from mobinet_env.features.social import SOCIAL
from mobinet_env.features.transfer import TRANSFER

FEATURE_SETS = {
    features.name: features
    for features in (
        PAPER,
        MOTION,
        COMPACT_MOTION,
        RADIO,
        CONTACTS,
        TRANSFER,
        SOCIAL,
    )
}


def get_feature_set(features: str | FeatureSet) -> FeatureSet:
    """Look a set up by name."""
    if isinstance(features, FeatureSet):
        return features
    if features not in FEATURE_SETS:
        raise make_unknown_name_error("feature set", features, FEATURE_SETS)
    return FEATURE_SETS[features]


__all__ = ["FEATURE_SETS", "FeatureSet", "get_feature_set"]
