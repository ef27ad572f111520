"""The comparison that Chettibi and Chikhi's survey asks for. docs/survey.md describes it."""

from mobinet_experiments.reproduce.study import Study
from mobinet_experiments.reproduce.survey import claims, questions
from mobinet_experiments.reproduce.survey.experiment import Experiment


def reproduce(study: Study) -> None:
    """Run every experiment of the survey, and add its tables and verdicts to `study.report`."""
    experiment = Experiment(study)
    study.report.text(
        f"Means over {len(experiment.seeds)} runs ± their 95% intervals. A claim that one policy beats another holds "
        "when the 95% interval of their difference, on the same movement and packets, excludes zero. Options were "
        "tuned on other seeds, by mobinet tune survey."
    )
    for run_section in (*claims.SECTIONS, *questions.SECTIONS):
        run_section(experiment)
