"""Screening of attributes for hindsight: values that were not known when their event happened."""
