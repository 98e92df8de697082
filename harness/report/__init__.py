"""Telling the user what was found.

`text` words a finding. `report` adds a failure's workload and the commands to go on with, as text
or JSON, and `saving` writes its files. `html` draws a run as a page.
"""
