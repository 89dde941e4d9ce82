"""Spells lyrics the way that ACE-Step was trained to read them."""
