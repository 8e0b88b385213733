"""Draws a page as text, CSV, Markdown, SVG and HTML."""
