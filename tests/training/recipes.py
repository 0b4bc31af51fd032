"""Rungs that the certificate must catch."""

from dataclasses import replace

from nbfit.likelihood.design import Affine


def crippled(recipe, features=24):
    """The leading features alone, and no second-order term."""
    design = recipe.design
    kept = Affine(design.features.matrix[:, :features], design.features.offset[:features])
    changes = {
        "features": kept,
        "basis": design.basis[:, :features],
        "mixing": 0 * design.mixing[:, :features],
    }
    return replace(recipe, design=replace(design, **changes))
