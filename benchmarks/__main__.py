"""Time textclf beside its peers, and print Markdown tables. TEXTCLF_DATA must hold the data."""

import argparse
from contextlib import nullcontext

from threadpoolctl import threadpool_limits

import textclf
from benchmarks import (
    accuracy,
    analysis,
    encoders,
    exporting,
    fresh_rows,
    harness,
    interfaces,
    jobs,
    labels,
    learning_curves,
    options,
    production,
    scale,
    sharded,
    shipping,
    solvers,
    stages,
    tables,
    validity,
)

SUITES = {
    "jobs": jobs.single_runs,
    "sweeps": jobs.sweeps,
    "options": options.options,
    "studies": jobs.studies,
    "interfaces": interfaces.interfaces,
    "commands": interfaces.commands,
    "vectorizers": stages.vectorizers,
    "selectors": stages.selectors,
    "models": stages.models,
    "peer_solvers": solvers.peer_solvers,
    "solvers": solvers.against_sklearn,
    "stochastic": solvers.stochastic,
    "liblinear": solvers.against_liblinear,
    "predicting": shipping.predicting,
    "estimator": shipping.estimator,
    "scale": scale.scale,
    "in_parts": sharded.against_peers,
    "growth": sharded.growth,
    "two_workers": sharded.two_workers,
    "sorted_parts": sharded.sorted_parts,
    "breadth": scale.breadth,
    "accuracy": accuracy.accuracy,
    "encoders": encoders.accuracy,
    "cascade": encoders.cascade,
    "finetuning": encoders.against_training,
    "embedding": encoders.embedding,
    "columns": tables.columns,
    "column_checks": tables.column_checks,
    "wide_rows": tables.wide_rows,
    "ordered": tables.ordered,
    "ridge": tables.ridge,
    "votes": analysis.votes,
    "llm_labels": analysis.llm_labels,
    "shares": analysis.shares,
    "labels": labels.many_labels,
    "production": production.production,
    "exporting": exporting.exporting,
    "validity": validity.validity,
    "fresh_rows": fresh_rows.fresh_rows,
    "learning_curves": learning_curves.learning_curves,
}
_HEADERS = {
    "exporting": exporting.HEADER,
    "production": production.HEADER,
    "columns": tables.PEERS_HEADER,
    "column_checks": tables.CHECKS_HEADER,
    "ordered": tables.PEERS_HEADER,
    "votes": analysis.VOTES_HEADER,
    "llm_labels": analysis.LLM_HEADER,
    "shares": analysis.SHARES_HEADER,
    "labels": labels.HEADER,
    "encoders": encoders.HEADER,
    "accuracy": accuracy.HEADER,
    "interfaces": interfaces.HEADER,
    "peer_solvers": solvers.PEER_SOLVERS_HEADER,
    "validity": validity.HEADER,
    "fresh_rows": fresh_rows.HEADER,
    "learning_curves": learning_curves.HEADER,
}
_ON_ONE_CORE = (
    "vectorizers",
    "selectors",
    "models",
    "peer_solvers",
    "solvers",
    "stochastic",
    "ridge",
)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"default: all of {', '.join(SUITES)}")
    names = parser.parse_args(arguments).suites or list(SUITES)
    if unknown := set(names) - set(SUITES):
        parser.error(f"there is no suite {', '.join(unknown)}")
    print(f"textclf {textclf.__version__}")
    for name in names:
        print(f"\n## {name}\n\n{_HEADERS.get(name, harness.HEADER)}")
        with threadpool_limits(1) if name in _ON_ONE_CORE else nullcontext():
            for row in SUITES[name]():
                print(row, flush=True)


if __name__ == "__main__":
    main()
