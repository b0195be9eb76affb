"""Chips: reading them, simulating them and preparing them for a network."""
