"""The ONE's batch mode and reports. A new report is a subclass of `Report`, and an entry in `batch.REPORTS`."""
