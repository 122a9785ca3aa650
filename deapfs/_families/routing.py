"""Sending the keywords of ``fit`` to the estimator and the scorer, as ``cross_val_score`` does."""

from typing import Any

from sklearn import get_config
from sklearn.metrics import check_scoring
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from deapfs._families.neighbours.estimators import KNNClassifier


def router(selector: Any) -> MetadataRouter:
    estimator = KNNClassifier() if selector.estimator is None else selector.estimator
    return (
        MetadataRouter(owner=type(selector).__name__)
        .add(estimator=estimator, method_mapping=MethodMapping().add(caller="fit", callee="fit"))
        .add(
            scorer=check_scoring(estimator, selector.scoring),
            method_mapping=MethodMapping().add(caller="fit", callee="score"),
        )
    )


def route(
    selector: Any, params: dict[str, Any], groups: Any
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the keywords for the estimator's ``fit``, and those for the scorer."""
    if not get_config()["enable_metadata_routing"]:
        return params, {}
    if groups is not None and router(selector).consumes("fit", ["groups"]):
        params = params | {"groups": groups}
    if not params:
        return {}, {}
    routed = process_routing(selector, "fit", **params)
    return dict(routed.estimator.fit), dict(routed.scorer.score)
