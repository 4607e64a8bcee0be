"""The objects whose verbs users call: `Forecaster` and `Caseload`."""
