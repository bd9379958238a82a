"""Self-contained HTML reports that open with their findings. Users' text stays text in them."""

from calibrant.report.classifier import classifier_report
from calibrant.report.page import Section, Table, write_page

__all__ = ["Section", "Table", "classifier_report", "write_page"]
