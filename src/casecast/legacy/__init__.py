"""Prediction-only code for what model files of format 1 hold and nothing else uses. It is never retuned."""
