"""Pages for people: each is one HTML file that needs no network, and its figures can be had one by one."""

from casecast.report.drift import drift_page
from casecast.report.figures import Figure
from casecast.report.forecast import forecast_page
from casecast.report.pages import Page
from casecast.report.process import process_map
from casecast.report.profile import profile_page
from casecast.report.quality import evaluation_page

__all__ = ["Figure", "Page", "drift_page", "evaluation_page", "forecast_page", "process_map", "profile_page"]
