"""One module for each section of docs/figures.md.

Each has `measure(settings)`, which returns the Markdown of the section's blocks. It runs in a
process and a folder of its own, so it may change its environment and leave files behind.
"""
