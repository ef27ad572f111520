"""Contact times between whole seconds, and extending a trace's span."""

import numpy as np

from mobinet_env.traces import load_trace, save_trace, trace_from_contacts


def list_rows(intervals):
    return np.column_stack(intervals).tolist()


def test_load_subsecond_contact():
    trace = trace_from_contacts(["b"], ["a"], [20.25], [20.75])
    assert list_rows(trace.exact_intervals) == [[0, 1, 20.25, 20.75]]
    assert list_rows(trace.intervals) == [[0, 1, 21, 22]]
    assert trace != trace_from_contacts(["b"], ["a"], [20.25], [20.5])


def test_exact_intervals_are_merged_cut_and_stored(tmp_path):
    columns = ["a", "b", "a", "c"], ["b", "a", "b", "a"], [0.5, 4.25, 6.75, 2.5], [4.25, 6.5, 30, 3]
    trace = trace_from_contacts(*columns)
    assert list_rows(trace.exact_intervals) == [[0, 1, 0.5, 6.5], [0, 2, 2.5, 3], [0, 1, 6.75, 30]]
    save_trace(trace, tmp_path / "t.mntrace")
    assert load_trace(tmp_path / "t.mntrace") == trace
    cut = load_trace(tmp_path / "t.mntrace", start=5, end=9)
    assert list_rows(cut.exact_intervals) == [[0, 1, 5, 6.5], [0, 1, 6.75, 10]]
    assert cut == trace_from_contacts(*columns, start=5, end=9)


def test_whole_second_times_are_exact():
    trace = trace_from_contacts(["a", "a"], ["b", "c"], [0, 7], [5, 7])
    assert trace.fractional_intervals is None
    assert trace.exact_intervals.up.dtype == np.float64
    assert list_rows(trace.exact_intervals) == [[0, 1, 0, 5], [0, 2, 7, 8]]


def test_extend_adds_steps_without_contacts():
    trace = trace_from_contacts(["a"], ["b"], [20.25], [22]).extend(19, 23)
    assert (trace.origin, trace.steps) == (19, 5)
    assert np.diff(trace.pairs(0, 5)[0]).tolist() == [0, 0, 1, 0, 0]
    assert trace.extend(20, 21) is trace
