"""Readers and writers of event logs, and the inference of their columns and dates."""
