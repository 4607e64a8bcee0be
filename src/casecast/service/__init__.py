"""The HTTP service. It translates requests for `casecast.monitor`, and has no forecasting logic of its own."""
