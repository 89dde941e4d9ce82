"""A toy music model, which `test_new_model.py` adds to a copy of the studio."""
