"""`report.html`: one self-contained page, made of sections."""
