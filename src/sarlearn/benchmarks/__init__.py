"""Seeded splits and named protocols."""
