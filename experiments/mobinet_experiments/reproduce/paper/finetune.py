"""Table III's bold figures: the model fine-tuned on 2,000 s of rwp-slow at 20 m."""

from mobinet_experiments.report.comparison import add_comparison
from mobinet_experiments.report.statistics import CELL_COLUMNS, compute_means, reduction
from mobinet_experiments.reproduce.claims import SIMILARITY_TOLERANCE, format_cell, format_reduction, select_cell
from mobinet_experiments.reproduce.study import RANGES, Study, read_published_table
from mobinet_experiments.runs import grid

POLICIES = {"drl-cl": "drl-cl", "fine-tuned": "drl-cl,model=drl-cl-finetuned", "utility": "utility"}
SLOW_SCENARIOS = ("rwp-slow", "grid-slow")
SOURCE = "Paper, VI-B"


def reproduce(study: Study) -> None:
    report = study.report
    runs = study.run(
        grid(
            [study.large(name, range_m) for name in SLOW_SCENARIOS for range_m in RANGES],
            POLICIES,
            study.seeds,
        )
    )

    def compute_reductions(range_m: int, metric: str, policy: str = "fine-tuned", other: str = "drl-cl") -> dict:
        return {
            (name, range_m): reduction(select_cell(runs, name, range_m), policy, other, metric)
            for name in SLOW_SCENARIOS
        }

    def format_reductions(reductions: dict) -> str:
        return ", ".join(
            f"{format_reduction(relative_reduction)} on {format_cell(cell)}"
            for cell, relative_reduction in reductions.items()
        )

    def are_significant(reductions: dict) -> bool:
        return all(share > half_width for share, half_width in reductions.values())

    base = compute_reductions(20, "forwards", "utility")
    report.verdict(
        "On slow nodes at 20 m the base model makes significantly more forwards than Utility.",
        f"Utility's are {format_reductions(base)}",
        are_significant(base),
        SOURCE,
    )
    forwards, delay = compute_reductions(20, "forwards"), compute_reductions(20, "delay_all")
    report.verdict(
        f"There, fine-tuning cuts forwards significantly at similar delay (at most {SIMILARITY_TOLERANCE:.0%} higher).",
        f"forwards {format_reductions(forwards)}; delay_all {format_reductions(delay)}",
        are_significant(forwards) and all(share >= -SIMILARITY_TOLERANCE for share, _ in delay.values()),
        SOURCE,
    )
    forwards = compute_reductions(50, "forwards")
    measured = (
        f"forwards {format_reductions(forwards)}; delay_all {format_reductions(compute_reductions(50, 'delay_all'))}"
    )
    report.verdict("It also cuts forwards at 50 m.", measured, are_significant(forwards), SOURCE)
    dense = compute_reductions(80, "delay_all")
    report.verdict(
        f"It is less effective at 80 m. "
        f"Held if delay there is over {SIMILARITY_TOLERANCE:.0%} higher, or forwards are not cut.",
        f"forwards {format_reductions(compute_reductions(80, 'forwards'))}; delay_all {format_reductions(dense)}",
        not are_significant(compute_reductions(80, "forwards"))
        or any(share < -SIMILARITY_TOLERANCE for share, _ in dense.values()),
        SOURCE,
    )
    report.heading("Ours beside the published")
    table = compute_means(runs, metrics=["delivery_rate", "delay", "forwards"])
    paper, prefix = (
        read_published_table("table3").set_index(list(CELL_COLUMNS)),
        {"drl-cl": "drl_cl", "fine-tuned": "finetuned"},
    )
    for metric in ("delay", "forwards"):
        table[f"{metric} (paper)"] = [
            paper.loc[(row.scenario, row.range_m), f"{prefix.get(row.policy, row.policy)}_{metric}"]
            for row in table.itertuples()
        ]
    report.table("finetune", table, "The model is `mobinet finetune rwp-slow --range 20`. Means ± 95% intervals.")
    add_comparison(report, runs, [("fine-tuned", "drl-cl"), ("fine-tuned", "utility")])
