"""The default model: gradient-boosted trees on top of counts and Kaplan–Meier curves."""
