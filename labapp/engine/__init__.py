"""The pipeline that takes a frozen protocol to a verdict. Start at pipeline.py."""
