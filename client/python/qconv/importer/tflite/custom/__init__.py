"""Custom operators, which TFLite's schema does not describe."""
