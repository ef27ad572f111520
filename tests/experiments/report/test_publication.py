"""Tables for papers."""

import pandas as pd

from mobinet_experiments.report import Report
from mobinet_experiments.report.publication import add_metric_tables


def test_policies_are_columns_and_the_best_local_one_is_bold(tmp_path):
    rows = [("oracle", 1.0, 5.0), ("a", 0.5, 20.0), ("b", 1.0, 30.0)]
    runs = pd.DataFrame(rows, columns=["policy", "delivery_rate", "delay"]).assign(range_m=50.0, link_rate=250_000)
    add_metric_tables(report := Report("t"), runs, ["range_m", "link_rate"], ["delivery_rate", "delay"], {"oracle"})
    report.write(tmp_path)
    header, _, row = (tmp_path / "table-delay.tex").read_text().splitlines()[2:5]
    assert header == r"range (m) & link rate (bytes/s) & oracle {*} & a & b \\"
    assert row == r"50 & 250k & 5 & \textbf{20 {[}50.0\%]} & 30 \\"
    assert r"& 100.0 & 50.0 & \textbf{100.0} \\" in (tmp_path / "table-delivery_rate.tex").read_text()
