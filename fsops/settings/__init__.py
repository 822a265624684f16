"""The sections of a monitor, one module each. Attribute docstrings become the JSON Schema's descriptions."""
