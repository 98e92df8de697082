"""A run as one self-contained HTML page. Python gathers the figures and a script draws them."""
