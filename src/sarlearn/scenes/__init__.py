"""Whole scenes: reading them by window, annotations, detection, and cutting chips."""
