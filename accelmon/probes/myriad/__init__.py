"""Myriad USB sticks."""
