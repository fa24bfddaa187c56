"""What shows that a run can measure: smoke, calibration and A/A, and tasks' environments."""
