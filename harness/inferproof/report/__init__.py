"""Renders a report: for the terminal, and as HTML, Markdown and JUnit."""
