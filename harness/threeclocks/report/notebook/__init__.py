"""Results in a notebook's cell, as plain HTML with pictures in it.

It has no script and no style sheet, and fetches nothing, so it also shows where a saved notebook
is only viewed.
"""
