"""The report that each trained model carries: one self-contained page."""

from training.report.page import findings, headlines, render_report

__all__ = ["findings", "headlines", "render_report"]
