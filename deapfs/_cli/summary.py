"""The result of ``deapfs select``, for programs and for people."""

import math
from typing import Any

from deapfs._cli.holdout import HeldOut
from deapfs.datasets import Dataset
from deapfs.datasets._table import some

_LINE_WIDTH = 88


def summarise(
    data: Dataset,
    selector: Any,
    held_out: HeldOut | None,
    *,
    algorithm: str,
    estimator: str,
    positive: str | None,
) -> dict[str, Any]:
    default_scoring = "r2" if selector.task_ == "regression" else "accuracy"
    is_single = data.y.ndim == 1
    has_classes = is_single and selector.task_ != "regression"
    selected, costs = list(data.X.columns[selector.support_]), selector.costs
    return {
        "dataset": data.name,
        "target": data.y.name if is_single else list(data.y.columns),
        "task": selector.task_,
        "n_samples": len(data.y),
        "n_features": data.X.shape[1],
        "n_classes": int(data.y.nunique()) if has_classes else None,
        "positive": positive,
        "algorithm": algorithm,
        "estimator": estimator,
        "scoring": selector.scoring or default_scoring,
        "seed": int(selector.seed_),
        "n_evals": int(selector.n_evals_),
        "stop_reason": selector.stop_reason_,
        "selected": selected,
        "cost": costs and math.fsum(costs[name] for name in selected),
        "all_features_cost": costs and math.fsum(costs.values()),
        "max_cost": selector.max_cost and _finite(selector.max_cost),
        "score": _finite(selector.best_score_),
        "fitness": _finite(selector.best_fitness_),
        "held_out_score": held_out and _finite(held_out.score),
        "held_out_all_features_score": held_out and _finite(held_out.all_features_score),
        "held_out_selected": held_out and held_out.selected,
        "held_out_n_samples": held_out and held_out.n_rows,
    }


def as_text(result: dict[str, Any]) -> str:
    task = result["task"]
    if result["n_classes"]:
        task += f", {result['n_classes']} classes"
    if result["positive"] is not None:
        task += f", {result['positive']!r} is positive"
    scoring, target = result["scoring"], result["target"]
    target = (
        f"target {target!r}" if isinstance(target, str) else f"{len(target)} targets {some(target)}"
    )
    lines = [
        f"{result['dataset']}: {result['n_samples']:,} rows, {result['n_features']:,} features; "
        f"{target} ({task})",
        f"{result['algorithm']} with {result['estimator']}, seed {result['seed']}: "
        f"{result['n_evals']:,} evaluations (stopped: {result['stop_reason']})",
        "",
        f"Selected {len(result['selected']):,} of {result['n_features']:,} features"
        f"{_cost(result)}:",
        *_listed(result["selected"]),
        "",
        f"Search {scoring}    {_number(result['score'])}  "
        "optimistic: the search chose by these very folds",
    ]
    if result["held_out_selected"]:
        lines += [
            f"Held-out {scoring}  {_number(result['held_out_score'])}  "
            f"against {_number(result['held_out_all_features_score'])} with all features",
            f"  (on {result['held_out_n_samples']:,} rows kept from a second search, "
            f"which selected {len(result['held_out_selected']):,})",
        ]
    return "\n".join(lines)


def _cost(result: dict[str, Any]) -> str:
    if result["cost"] is None:
        return ""
    limit = "" if result["max_cost"] is None else f" (limit {result['max_cost']:,.10g})"
    return (
        f", at a cost of {result['cost']:,.10g} out of {result['all_features_cost']:,.10g}{limit}"
    )


def _finite(score: float) -> float | None:
    return float(score) if math.isfinite(score) else None


def _number(score: float | None) -> str:
    return "undefined" if score is None else f"{score:#.4g}"


def _listed(names: list[str]) -> list[str]:
    """Fill lines with names, breaking none at its own blanks."""
    lines = [" "]
    for position, name in enumerate(names, 1):
        word = name if name.isprintable() and "," not in name else repr(name)
        if lines[-1].strip() and len(lines[-1]) + len(word) + 2 > _LINE_WIDTH:
            lines.append(" ")
        lines[-1] += f" {word}{',' if position < len(names) else ''}"
    return lines
